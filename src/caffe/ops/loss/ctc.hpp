// Connectionist temporal classification: the loss of a sequence of labels, summed over all the
// paths through T steps of scores that spell it. Tensors are row-major `real`.
//
// A path goes through *states*: a blank before each of a sample's labels, the label, and a last
// blank. With room for L labels there are 2 L + 1.
#pragma once

#include "caffe/ops/loss/labels.hpp"
#include "caffe/ops/loss/mean.hpp"

namespace caffe::ops {

struct CtcProblem {
  Tensor scores;       ///< T x N x classes, before their softmax. T is not 0.
  Tensor normalizers;  ///< From SoftmaxNormalizers.
  /// N x L. Blanks among them are padding, and so is the ignored label.
  Labels labels;
  Index blank = 0;

  Index steps() const { return scores.shape()[0]; }
  Index samples() const { return scores.shape()[1]; }
  Index room() const { return labels.values.shape()[1]; }
  Index states() const { return 2 * room() + 1; }
};

/// What the loss leaves for its gradient.
struct CtcPaths {
  /// N x (L + 1) integers: how many labels a sample has, and then those.
  Tensor spellings;
  /// 2 x N x T x states: the log probability of all paths up to and including a step in a state,
  /// and then that of all paths from there on. Only the first half, if no gradient follows.
  Tensor sums;
  /// N: the log probability of the labels.
  Tensor totals;
};

/// The terms are -log(the probability of a sample's labels), or 0 if no path spells them. Raises a
/// Fault for a label that is out of range.
CtcPaths CtcLoss(Context& ctx, const CtcProblem& problem, const Mean& loss);

/// The gradient of the terms' sum, times the one element of `weight`.
void CtcLossGradient(Context& ctx, const CtcProblem& problem, const CtcPaths& paths,
                     const Tensor& weight, const Tensor& dx);

namespace host {
void CtcLoss(const CtcProblem& problem, const Fault& fault, const CtcPaths& paths,
             const Mean& loss);
void CtcLossGradient(const CtcProblem& problem, const CtcPaths& paths, const Tensor& weight,
                     const Tensor& dx);
}  // namespace host

}  // namespace caffe::ops
