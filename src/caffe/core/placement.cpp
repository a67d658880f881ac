#include "caffe/core/placement.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace caffe {

Placement::Placement(std::span<const Lifetime> values)
    : values_(values.begin(), values.end()), buffer_of_(values.size()) {
  std::vector<int> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int i) {
    return std::pair(values[i].first == Lifetime::kBefore, values[i].bytes);
  });
  for (const int i : order) {
    const Lifetime& value = values[i];
    std::optional<int> buffer = value.first == Lifetime::kBefore ? std::nullopt : FindBuffer(value);
    if (!buffer) {
      buffer = static_cast<int>(occupants_.size());
      by_size_.emplace_hint(by_size_.lower_bound(value.bytes), value.bytes, *buffer);
      occupants_.emplace_back();
      buffer_bytes_.push_back(value.bytes);
    }
    Assign(i, *buffer);
  }
}

bool Placement::TryProlong(int value, int last) {
  Lifetime& lifetime = values_[value];
  std::map<int, int>& occupants = occupants_[buffer_of_[value]];
  for (auto next = occupants.upper_bound(lifetime.first);
       next != occupants.end() && next->first <= last; next = occupants.erase(next)) {
    const std::optional<int> other = FindBuffer(values_[next->second]);
    if (!other) return false;
    Assign(next->second, *other);
  }
  lifetime.last = std::max(lifetime.last, last);
  return true;
}

bool Placement::Admits(int buffer, const Lifetime& value) const {
  const std::map<int, int>& occupants = occupants_[buffer];
  // What outlives the pass must not tie up much more than it needs, nor what was another's.
  const bool was_given = occupants.contains(Lifetime::kBefore);
  if (value.last == Lifetime::kBeyond &&
      (was_given || buffer_bytes_[buffer] > value.bytes + value.bytes / 8)) {
    return false;
  }
  const auto next = occupants.upper_bound(value.last);
  return next == occupants.begin() || values_[std::prev(next)->second].last < value.first;
}

std::optional<int> Placement::FindBuffer(const Lifetime& value) const {
  /// Keeps the time linear for nets of thousands of layers.
  constexpr int kMostBuffersTried = 1024;
  auto fit = by_size_.lower_bound(value.bytes);
  for (int tried = 0; fit != by_size_.end() && tried < kMostBuffersTried; ++fit, ++tried) {
    if (Admits(fit->second, value)) return fit->second;
  }
  return std::nullopt;
}

void Placement::Assign(int value, int buffer) {
  occupants_[buffer][values_[value].first] = value;
  buffer_of_[value] = buffer;
}

}  // namespace caffe
