#include "caffe/tuning/acceptance.hpp"

#include <utility>
#include <vector>

namespace caffe::tuning {

void KeepChangesThatHelp(size_t count, const std::function<void(size_t, bool)>& set,
                         const std::function<double()>& time_pass) {
  if (count == 0) return;
  const auto set_all = [&](size_t first, size_t last, bool is_on) {
    for (size_t change = first; change < last; ++change) set(change, is_on);
  };
  set_all(0, count, false);
  double best = time_pass();
  std::vector<std::pair<size_t, size_t>> untried = {{0, count}};
  while (!untried.empty()) {
    const auto [first, last] = untried.back();
    untried.pop_back();
    set_all(first, last, true);
    if (const double time = time_pass(); time <= best) {
      best = time;
      continue;
    }
    set_all(first, last, false);
    const size_t middle = (first + last) / 2;
    if (middle > first) untried.insert(untried.end(), {{middle, last}, {first, middle}});
  }
}

}  // namespace caffe::tuning
