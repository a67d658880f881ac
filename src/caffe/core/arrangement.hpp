#pragma once

#include "caffe/core/tensor.hpp"

namespace caffe {

/// The order of an array's elements in memory. Two shapes and layouts that put every element in
/// the same place have equal arrangements: a 1x1 image is row-major and channels-last at once.
struct Arrangement {
  Arrangement(const Shape& shape, Layout layout) : count(shape.count()) {
    if (layout == Layout::kChannelsLast && shape.rank() > 2 && shape[1] > 1 && shape.count(2) > 1) {
      channels = shape[1];
      pixels = shape.count(2);
    }
  }
  explicit Arrangement(const Tensor& tensor) : Arrangement(tensor.shape(), tensor.layout()) {}

  bool is_row_major() const { return channels == 1; }
  bool operator==(const Arrangement&) const = default;

  Index count;
  /// Each image of channels x pixels is stored transposed.
  Index channels = 1;
  Index pixels = 1;
};

}  // namespace caffe
