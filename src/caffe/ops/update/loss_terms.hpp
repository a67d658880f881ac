// The two ends of a training pass that would otherwise need the host: its loss, and the gradient
// that its backward pass starts from. Tensors are of the context's real type.
#pragma once

#include "caffe/core/context.hpp"
#include "caffe/core/tensor.hpp"

namespace caffe::ops {

/// Gives the one element of `total` the value `weight` times the sum of `values`.
void WeightedSum(const Context& ctx, double weight, const Tensor& values, const Destination& total);

/// Sets every element of `values` to `weight` times the first element of `scale`.
void FillScaled(const Context& ctx, double weight, const Tensor& scale, const Tensor& values);

}  // namespace caffe::ops
