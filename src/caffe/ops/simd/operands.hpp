// The operands of ops, as the kernels take them.
#pragma once

#include "caffe/ops/conv/epilogue.hpp"
#include "caffe/ops/simd/kernels.hpp"

namespace caffe::ops::simd {

/// A channels-last tensor, which may have gaps or be absent.
template <typename T>
Rows<T> RowsOf(const Tensor& tensor, Index channels) {
  return {tensor.host<T>().data(), channels + tensor.gap()};
}

inline Relu ReluOf(const Activation& activation) {
  return {static_cast<float>(activation.negative_slope), static_cast<float>(activation.ceiling)};
}

}  // namespace caffe::ops::simd
