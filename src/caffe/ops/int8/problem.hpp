#pragma once

#include <cstdint>
#include <limits>

#include "caffe/base/shape.hpp"

namespace caffe::ops::int8 {

/// The most weights of a filter whose sum is sure to fit in 32 bits.
inline constexpr Index kDeepestFilter = std::numeric_limits<std::int32_t>::max() / (255 * 128);

/// Output i reads inputs i * stride - pad + j * dilation, for j < kernel.
struct Axis {
  Index input = 1;
  Index kernel = 1;
  Index stride = 1;
  Index pad = 0;
  Index dilation = 1;
  Index output = 1;

  /// From a window's first tap to its last.
  Index extent() const { return (kernel - 1) * dilation + 1; }
  /// The inputs, with padding, that so many outputs in a row reach over.
  Index reach(Index outputs) const { return (outputs - 1) * stride + extent(); }
  bool is_pointwise() const { return kernel == 1 && stride == 1 && pad == 0 && output == input; }
};

/// A convolution of bytes with signed bytes: the sums of weight * (x - zero_point), to which the
/// padding adds nothing. A matrix is a batch of 1x1 images, and a sequence an image of one column.
struct Problem {
  Index batch = 1;
  Index in_channels = 1;
  Index out_channels = 1;
  Index groups = 1;
  Axis rows;
  Axis columns;
  int zero_point = 0;

  Index group_channels() const { return in_channels / groups; }
  Index group_filters() const { return out_channels / groups; }
  Index taps() const { return rows.kernel * columns.kernel; }
  /// The weights of one filter.
  Index depth() const { return taps() * group_channels(); }
  /// Of the result, through the batch.
  Index pixels() const { return batch * rows.output * columns.output; }
  bool is_depthwise() const {
    return groups > 1 && groups == in_channels && groups == out_channels;
  }
};

}  // namespace caffe::ops::int8
