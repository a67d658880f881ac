// The padding of Convolution and Pooling where the two ends of an axis may differ.
#pragma once

#include <algorithm>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/base/shape.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {

/// The windows along one axis.
struct WindowedAxis {
  Index input;
  /// From a window's first tap to its last.
  Index extent;
  Index stride;
  Index pad;
};

/// Before and after the spatial axis `index`, of `count`. `given` is either layer's settings.
template <typename Settings>
std::pair<Index, Index> PaddingOf(const Settings& given, const WindowedAxis& axis, int index,
                                  int count) {
  if (given.pad_mode() == Padding::EXPLICIT) {
    if (given.pad_end().empty()) return {axis.pad, axis.pad};
    if (given.pad_end_size() != 1 && given.pad_end_size() != count) {
      throw ConfigError(
          "pad_end is given {} times for {} spatial axes. Give it once, or once for each.",
          given.pad_end_size(), count);
    }
    return {axis.pad, given.pad_end(index % given.pad_end_size())};
  }
  if (axis.pad != 0 || !given.pad_end().empty()) {
    throw ConfigError("pad_mode works out the padding itself. Remove pad and pad_end.");
  }
  const Index reach = (CeilDiv(axis.input, axis.stride) - 1) * axis.stride + axis.extent;
  const Index total = std::max<Index>(reach - axis.input, 0);
  const Index before = given.pad_mode() == Padding::SAME_UPPER ? total / 2 : total - total / 2;
  return {before, total - before};
}

}  // namespace caffe
