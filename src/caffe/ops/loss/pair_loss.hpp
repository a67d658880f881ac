// Losses between two tensors of one count, in row-major `real`. Gradients overwrite; one that is
// given no tensor is not computed.
#pragma once

#include "caffe/core/context.hpp"
#include "caffe/ops/loss/labels.hpp"
#include "caffe/ops/loss/mean.hpp"
#include "caffe/ops/reduce/lines.hpp"

namespace caffe::ops {

struct TensorPair {
  Tensor a;
  Tensor b;
};

/// The terms are (a - b)^2.
void SquaredLoss(Context& ctx, const TensorPair& x, const Mean& loss);
void SquaredLossGradient(Context& ctx, const TensorPair& x, const TermWeight& weight,
                         const TensorPair& dx);

/// The terms are -t log(sigmoid(x)) - (1 - t) log(1 - sigmoid(x)), for each target t that is not
/// ignored. Targets keep their fractions, and have no range.
void SigmoidLoss(Context& ctx, const Tensor& x, const Labels& targets, const Mean& loss);
void SigmoidLossGradient(Context& ctx, const Tensor& x, const Labels& targets,
                         const TermWeight& weight, const Tensor& dx);

/// Fast R-CNN's loss for boxes. With d = inside * (a - b), the terms are outside * d^2 / (2 knee)
/// where |d| < knee, and outside * (|d| - knee / 2) elsewhere. Absent weights are 1.
struct SmoothL1Terms {
  TensorPair x;
  Tensor inside;
  Tensor outside;
  double knee = 1;

  /// Kernels receive SMOOTH_L1_PARAMETERS.
  void Bind(Arguments& arguments) const;
};

void SmoothL1Loss(Context& ctx, const SmoothL1Terms& terms, const Mean& loss);
void SmoothL1LossGradient(Context& ctx, const SmoothL1Terms& terms, const TermWeight& weight,
                          const TensorPair& dx);

/// Pairs of rows, the squares of their distances d, and for each whether it is `similar`.
struct ContrastedPairs {
  /// Added to d where the gradient divides by it.
  static constexpr double kEpsilon = 1e-4;

  Lines rows;
  TensorPair x;
  Tensor similar;
  Tensor squared_distances;
  double margin = 1;
  bool legacy = false;
};

/// Fills `squared_distances`. The terms are d^2 for similar pairs, and for the others
/// max(margin - d, 0)^2, or if `legacy`, max(margin - d^2, 0).
void ContrastiveLoss(Context& ctx, const ContrastedPairs& pairs, const Mean& loss);
void ContrastiveLossGradient(Context& ctx, const ContrastedPairs& pairs, const TermWeight& weight,
                             const TensorPair& dx);

namespace host {
void SquaredLoss(const TensorPair& x, const Mean& loss);
void SquaredLossGradient(const TensorPair& x, const TermWeight& weight, const TensorPair& dx);
void SigmoidLoss(const Tensor& x, const Labels& targets, const Mean& loss);
void SigmoidLossGradient(const Tensor& x, const Labels& targets, const TermWeight& weight,
                         const Tensor& dx);
void SmoothL1Loss(const SmoothL1Terms& terms, const Mean& loss);
void SmoothL1LossGradient(const SmoothL1Terms& terms, const TermWeight& weight,
                          const TensorPair& dx);
void ContrastiveLoss(const ContrastedPairs& pairs, const Mean& loss);
void ContrastiveLossGradient(const ContrastedPairs& pairs, const TermWeight& weight,
                             const TensorPair& dx);
}  // namespace host

}  // namespace caffe::ops
