// How far the predicted classes overlap with the labelled ones. Otherwise as class_loss.hpp.
#pragma once

#include "caffe/ops/loss/class_loss.hpp"

namespace caffe::ops {

/// With t for 1 at the label and 0 elsewhere, and sums over all lines, each class has the term
/// 1 - (2 sum(p t) + smooth) / (sum(p) + sum(t) + smooth). Returns two reals for each class: the
/// derivative of its term by a p is the first, plus t times the second.
Tensor DiceLoss(Context& ctx, const Classified& p, double smooth, const Mean& loss);
/// With respect to p, whose values it does not read.
void DiceLossGradient(Context& ctx, const Classified& p, const Tensor& slopes,
                      const TermWeight& weight, const Tensor& dp);

/// counts[label][k] is the number of lines with that label whose first highest score is k's.
void CountConfusion(Context& ctx, const Classified& x, const Tensor& counts);

/// Each class's intersection over union, from such counts, and their mean. A class that is neither
/// labelled nor predicted has 0, and is left out of the mean.
void IntersectionOverUnion(Context& ctx, Index classes, const Tensor& counts, const Mean& mean,
                           const Tensor& by_class);

namespace host {
void DiceLoss(const Classified& p, const Fault& fault, double smooth, const Mean& loss,
              const Tensor& slopes);
void DiceLossGradient(const Classified& p, const Tensor& slopes, const TermWeight& weight,
                      const Tensor& dp);
void CountConfusion(const Classified& x, const Fault& fault, const Tensor& counts);
void IntersectionOverUnion(Index classes, const Tensor& counts, const Mean& mean,
                           const Tensor& by_class);
}  // namespace host

}  // namespace caffe::ops
