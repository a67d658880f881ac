#pragma once

#include <span>
#include <vector>

#include "caffe/ops/conv/tuning/definition.hpp"
#include "caffe/ops/conv/tuning/task.hpp"
#include "caffe/tuning/ranking.hpp"

namespace caffe::ops {

/// A task on random operands of its own, for candidates to be checked and timed on.
///
/// Samples of each result are compared with the definition; a small result is sampled whole. The
/// first result that passes is kept, and every element of the later ones must match it too.
class TuningTrial {
 public:
  /// Allocates the tensors, and computes nothing until a candidate is checked.
  TuningTrial(Device& device, const ConvTask& task);
  TuningTrial(const TuningTrial&) = delete;
  TuningTrial& operator=(const TuningTrial&) = delete;

  const Context& context() const { return ctx_; }
  /// The traffic of reading each operand once and writing the result.
  Index bytes() const { return first_.bytes() + second_.bytes() + result_.bytes(); }

  bool IsAcceptedBy(const ConvAlgorithm& algorithm) const;
  /// The untuned choice, then the variants of the engine's algorithms, taken from each in turn.
  /// The untuned algorithm, which is the likeliest to win, gets three turns to another's one.
  std::vector<tuning::Choice> Candidates() const;
  /// Runs a candidate. The error is relative to the largest sum that is to be expected.
  double ErrorOf(Context& ctx, const ConvAlgorithm& algorithm, tuning::VariantView variant);
  /// They refer to this trial.
  tuning::Rules rules();

 private:
  /// A weight gradient is checked as it adds to an earlier one, and timed as it does not.
  bool is_for_weights() const { return task_.use.direction == ConvDirection::kWeightGradient; }
  ConvCall call(const Epilogue& epilogue, tuning::VariantView variant = {}) const;
  Tensor AllocateResult() const;
  void Prepare();
  double Expected(Index position) const;

  /// Returns the moments, if the task wants them and the algorithm made them.
  Tensor Run(Context& ctx, const ConvAlgorithm& algorithm, tuning::VariantView variant,
             Epilogue epilogue) const;
  const ConvAlgorithm& AlgorithmOf(const tuning::Choice& choice) const;
  void RunForTime(Context& ctx, const tuning::Choice& choice) const;
  double ErrorOfSamples() const;
  double ErrorAgainstReference() const;
  double ErrorOfMoments(const Tensor& moments) const;

  ConvTask task_;
  Context ctx_;
  Shape result_shape_;
  Tensor first_;
  Tensor second_;
  Tensor result_;
  Epilogue epilogue_;
  /// The mean number of products in an element of the result.
  double terms_;

  Tensor sample_positions_;
  std::vector<double> expected_samples_;
  Tensor reference_;  ///< The first result that passed.
};

}  // namespace caffe::ops
