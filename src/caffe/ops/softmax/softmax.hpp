// Softmax along one axis of row-major `real` tensors. An output may be the same memory as an input.
#pragma once

#include "caffe/core/context.hpp"
#include "caffe/ops/reduce/fibers.hpp"

namespace caffe::ops {

/// y = exp(x) / sum(exp(x)) within each fiber, without overflow.
void Softmax(Context& ctx, const Fibers& fibers, const Tensor& x, const Tensor& y);

/// dx = y * (dy - sum(dy * y)) within each fiber.
void SoftmaxGradient(Context& ctx, const Fibers& fibers, const Tensor& y, const Tensor& dy,
                     const Tensor& dx);

namespace host {
void Softmax(const Fibers& fibers, const Tensor& x, const Tensor& y);
void SoftmaxGradient(const Fibers& fibers, const Tensor& y, const Tensor& dy, const Tensor& dx);
}  // namespace host

}  // namespace caffe::ops
