// Scales each line of a tensor to length 1. The lines describe memory, so x, y and their
// gradients may have any one format. `factors` holds one real for each line.
#pragma once

#include "caffe/core/context.hpp"
#include "caffe/ops/reduce/lines.hpp"

namespace caffe::ops {

/// factor = 1 / sqrt(sum(x^2) + epsilon), and y = factor * x.
void ScaleToUnitLength(Context& ctx, const Lines& lines, double epsilon, const Tensor& x,
                       const Tensor& y, const Tensor& factors);
/// dx = factor * (dy - y * sum(y * dy)).
void UnitLengthGradient(Context& ctx, const Lines& lines, const Tensor& y, const Tensor& factors,
                        const Tensor& dy, const Tensor& dx);

namespace host {
void ScaleToUnitLength(const Lines& lines, double epsilon, const Tensor& x, const Tensor& y,
                       const Tensor& factors);
void UnitLengthGradient(const Lines& lines, const Tensor& y, const Tensor& factors,
                        const Tensor& dy, const Tensor& dx);
}  // namespace host

}  // namespace caffe::ops
