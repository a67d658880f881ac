#pragma once

#include "caffe/ops/loss/class_loss.hpp"

namespace caffe::ops {

/// y = x.scores, which are rows, but that `bias` is added to the score of each row's label if that
/// score is above -bias. Tensors are row-major `real`, and may be the same memory. Raises a Fault
/// for a label that is out of range.
void AddToLabelledScores(Context& ctx, const Classified& x, double bias, const Tensor& y);

}  // namespace caffe::ops
