// The log loss of a softmax in its general form: weighted, smoothed, focal, or against soft labels.
// Otherwise as class_loss.hpp.
#pragma once

#include "caffe/ops/loss/class_loss.hpp"

namespace caffe::ops {

/// With p = softmax(scores), the terms are -weights[k] * t[k] * (1 - p[k])^gamma * log(p[k]) for
/// every class k. The target t is (1 - smoothing) * q + smoothing / classes, where q is 1 for the
/// label and 0 elsewhere, or a soft label.
struct CrossEntropyTerms {
  Classified x;
  /// From SoftmaxNormalizers.
  Tensor normalizers;
  /// Optional.
  Tensor weights;
  /// Whether the labels' values are a probability for each score.
  bool are_soft = false;
  /// Whether a class counts as its weight among the valid labels, and not as 1.
  bool counts_weights = false;
  double smoothing = 0;
  double gamma = 0;
  /// A factor on every term.
  double alpha = 1;

  /// Kernels receive CROSS_ENTROPY_PARAMETERS.
  void Bind(Arguments& arguments) const;
};

void CrossEntropy(Context& ctx, const CrossEntropyTerms& terms, const Mean& loss);
void CrossEntropyGradient(Context& ctx, const CrossEntropyTerms& terms, const TermWeight& weight,
                          const Tensor& dx);

namespace host {
void CrossEntropy(const CrossEntropyTerms& terms, const Fault& fault, const Mean& loss);
void CrossEntropyGradient(const CrossEntropyTerms& terms, const TermWeight& weight,
                          const Tensor& dx);
}  // namespace host

}  // namespace caffe::ops
