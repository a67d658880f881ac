#include "caffe/core/placement.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

namespace caffe {
namespace {

/// When a buffer is taken.
class Occupancy {
 public:
  bool Admits(const Lifetime& value, Index bytes) const {
    // What outlives the pass must not tie up much more than it needs, nor what was another's.
    const bool was_given = periods_.contains(Lifetime::kBefore);
    if (value.last == Lifetime::kBeyond && (was_given || bytes > value.bytes + value.bytes / 8)) {
      return false;
    }
    const auto next = periods_.upper_bound(value.last);
    return next == periods_.begin() || std::prev(next)->second < value.first;
  }

  void Add(const Lifetime& value) { periods_[value.first] = value.last; }

 private:
  std::map<int, int> periods_;
};

}  // namespace

Placement PlaceByLifetime(std::span<const Lifetime> values) {
  /// Keeps the time linear for nets of thousands of layers.
  constexpr int kMostBuffersTried = 1024;
  std::vector<int> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int i) {
    return std::pair(values[i].first == Lifetime::kBefore, values[i].bytes);
  });

  Placement placement{std::vector<int>(values.size()), {}};
  std::vector<Occupancy> occupancies;
  std::multimap<Index, int> by_size;
  for (const int i : order) {
    const Lifetime& value = values[i];
    auto fit = value.first == Lifetime::kBefore ? by_size.end() : by_size.lower_bound(value.bytes);
    for (int tried = 0;
         fit != by_size.end() && !occupancies[fit->second].Admits(value, fit->first);) {
      fit = ++tried < kMostBuffersTried ? std::next(fit) : by_size.end();
    }
    if (fit == by_size.end()) {
      fit = by_size.emplace_hint(by_size.lower_bound(value.bytes), value.bytes,
                                 static_cast<int>(occupancies.size()));
      occupancies.emplace_back();
      placement.buffer_bytes.push_back(value.bytes);
    }
    occupancies[fit->second].Add(value);
    placement.buffer_of[i] = fit->second;
  }
  return placement;
}

}  // namespace caffe
