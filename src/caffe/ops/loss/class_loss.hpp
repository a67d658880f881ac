// Losses and accuracy of scores against class labels: one label for each line of the scores.
// Tensors are row-major `real`. Each forward op raises a Fault for a label that is out of range.
// Gradients overwrite, and are zero where the label is ignored.
#pragma once

#include "caffe/core/context.hpp"
#include "caffe/ops/loss/labels.hpp"
#include "caffe/ops/loss/mean.hpp"
#include "caffe/ops/reduce/lines.hpp"

namespace caffe::ops {

/// Scores or probabilities, with the label of each line.
struct Classified {
  Lines lines;
  Tensor scores;
  Labels labels;

  /// Kernels receive CLASSIFIED_PARAMETERS.
  void Bind(Arguments& arguments) const {
    lines.Bind(arguments);
    In(scores).Bind(arguments);
    labels.Bind(arguments);
  }
};

/// The terms are -log(max(p[label], floor)).
void LogLoss(Context& ctx, const Classified& p, double floor, const Mean& loss);
/// With respect to p.
void LogLossGradient(Context& ctx, const Classified& p, double floor, const TermWeight& weight,
                     const Tensor& dp);

/// The terms are -gains[label][k] * log(max(p[k], floor)), for every class k.
void InfogainLoss(Context& ctx, const Classified& p, const Tensor& gains, double floor,
                  const Mean& loss);
/// With respect to x, where p = softmax(x).
void InfogainLossGradient(Context& ctx, const Classified& p, const Tensor& gains,
                          const TermWeight& weight, const Tensor& dx);

/// The terms are max(0, 1 - x[k]) for the label and max(0, 1 + x[k]) for every other class, or
/// the squares of these.
void HingeLoss(Context& ctx, const Classified& x, bool squared, const Mean& loss);
void HingeLossGradient(Context& ctx, const Classified& x, bool squared, const TermWeight& weight,
                       const Tensor& dx);

/// The terms are 1 where the label is among the `top_k` best scores, and otherwise 0. A tie or a
/// NaN counts against it. `by_class`, if given, gets their mean for each label, or 0 if it does not
/// occur.
void Accuracy(Context& ctx, const Classified& x, Index top_k, const Mean& accuracy,
              const Tensor& by_class);

namespace host {
void LogLoss(const Classified& p, const Fault& fault, double floor, const Mean& loss);
void LogLossGradient(const Classified& p, double floor, const TermWeight& weight, const Tensor& dp);
void InfogainLoss(const Classified& p, const Fault& fault, const Tensor& gains, double floor,
                  const Mean& loss);
void InfogainLossGradient(const Classified& p, const Tensor& gains, const TermWeight& weight,
                          const Tensor& dx);
void HingeLoss(const Classified& x, const Fault& fault, bool squared, const Mean& loss);
void HingeLossGradient(const Classified& x, bool squared, const TermWeight& weight,
                       const Tensor& dx);
void Accuracy(const Classified& x, const Fault& fault, Index top_k, const Mean& accuracy,
              const Tensor& by_class);
}  // namespace host

}  // namespace caffe::ops
