// Lists in a layer's settings that may be left out, and are then the values of its next bottom.
#pragma once

#include <algorithm>
#include <climits>
#include <string_view>
#include <vector>

#include "caffe/base/integers.hpp"
#include "caffe/layers/lowering/lowered_layer.hpp"

namespace caffe {

/// For a layer whose tops are made of the elements of its first bottom. `operands` bottoms come
/// before those for the lists.
template <typename... Lists>
LayerTraits WithSettingBottoms(int operands, const Lists&... lists) {
  return {.bottoms = {operands, operands + ((lists.empty() ? 1 : 0) + ...)},
          .keeps_element_type = true,
          .first_setting_bottom = operands};
}

/// Ask for the lists in the order of their bottoms. One that is nowhere is empty.
class SettingLists {
 public:
  explicit SettingLists(const LoweredLayer& layer) : bottoms_(layer.setting_bottoms()) {}

  template <typename Stated>
  std::vector<double> Reals(const Stated& stated) {
    if (stated.empty() && next_ < bottoms_.size()) return bottoms_[next_++];
    return {stated.begin(), stated.end()};
  }

  template <typename Stated>
  std::vector<Index> Integers(const Stated& stated) {
    const std::vector<double> reals = Reals(stated);
    std::vector<Index> integers(reals.size());
    std::ranges::transform(reals, integers.begin(), ToInt64);
    return integers;
  }

 private:
  const std::vector<std::vector<double>>& bottoms_;
  size_t next_ = 0;
};

template <typename T>
T OnlyValue(const std::vector<T>& list, std::string_view name) {
  if (list.size() != 1) throw ConfigError("{} has {} values, but needs one", name, list.size());
  return list[0];
}

/// Each in [0, rank). Throws ConfigError for an axis that is not there, or is named twice.
inline std::vector<int> CanonicalAxes(const std::vector<Index>& axes, int rank) {
  std::vector<int> canonical;
  for (const Index axis : axes) {
    if (axis < -rank || axis >= rank) {
      throw ConfigError("there is no axis {} in a blob of {} axes", axis, rank);
    }
    const auto plain = static_cast<int>(axis < 0 ? axis + rank : axis);
    if (std::ranges::count(canonical, plain) > 0) throw ConfigError("axis {} is given twice", axis);
    canonical.push_back(plain);
  }
  return canonical;
}

/// The same for a setting with `count` values. Without axes, those are for the ones from `first`
/// on.
inline std::vector<int> AxesOfValues(std::vector<Index> axes, size_t count, Index first, int rank) {
  if (axes.empty()) {
    for (size_t i = 0; i < count; ++i) axes.push_back(first++);
  }
  if (axes.size() != count)
    throw ConfigError("there are {} axes for {} values", axes.size(), count);
  return CanonicalAxes(axes, rank);
}

}  // namespace caffe
