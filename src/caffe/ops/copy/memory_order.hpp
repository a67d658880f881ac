#pragma once

#include "caffe/core/tensor.hpp"

namespace caffe::ops {

/// Reorders one number for each axis (extents, a position) as `layout` orders axes in memory.
inline Shape InMemoryOrder(const Shape& per_axis, Layout layout) {
  if (layout == Layout::kRowMajor || per_axis.rank() < 3) return per_axis;
  return per_axis.Axes(0, 1).Append(per_axis.Axes(2, per_axis.rank())).Append({per_axis[1]});
}

/// The elements that `axis` and the axes inside it span in memory. A tensor is a matrix with rows
/// of this length, and joining tensors along `axis` puts their matrices side by side.
inline Index RowLength(const Tensor& tensor, int axis) {
  const Shape& shape = tensor.shape();
  if (tensor.layout() == Layout::kRowMajor || axis == 0) return shape.count(axis);
  return axis == 1 ? shape[1] : shape.count(axis) * shape[1];
}

}  // namespace caffe::ops
