// The log loss of a softmax, from its scores and their SoftmaxNormalizers: no probability is
// stored. The scores and their gradient have any one type. Otherwise as class_loss.hpp.
#pragma once

#include "caffe/ops/loss/class_loss.hpp"

namespace caffe::ops {

/// The terms are -log(softmax(x)[label]), but no more than for the least normal float.
/// `each`, which is optional, receives them, and 0 for a label that is ignored.
void SoftmaxLoss(Context& ctx, const Classified& x, const Tensor& normalizers, const Mean& loss,
                 const Tensor& each = {});
void SoftmaxLossGradient(Context& ctx, const Classified& x, const Tensor& normalizers,
                         const TermWeight& weight, const Tensor& dx);

namespace host {
void SoftmaxLoss(const Classified& x, const Tensor& normalizers, const Fault& fault,
                 const Mean& loss, const Tensor& each);
void SoftmaxLossGradient(const Classified& x, const Tensor& normalizers, const TermWeight& weight,
                         const Tensor& dx);
}  // namespace host

}  // namespace caffe::ops
