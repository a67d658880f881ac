// What the loss layers and Accuracy share: their scalar top, its normalisation, and their labels.
#pragma once

#include <optional>

#include "caffe/layers/builtin_layer.hpp"
#include "caffe/ops/loss/class_loss.hpp"
#include "caffe/ops/loss/pair_loss.hpp"

namespace caffe {

/// The probability below which MultinomialLogisticLoss and InfogainLoss grow no further.
inline constexpr double kLeastProbability = 1e-20;

/// The `ignore_label` of a LossParameter or an AccuracyParameter.
std::optional<int> IgnoredLabel(const auto& settings) {
  return settings.has_ignore_label() ? std::optional(settings.ignore_label()) : std::nullopt;
}

/// One line for each sample: each entry of axis 0. Throws ConfigError for a scalar.
ops::Lines SamplesOf(const Shape& shape);

/// Throws ConfigError unless bottom 0 has classes to score and bottom 1 a label for each line.
void CheckLabelCount(const ops::Lines& lines, Blobs bottom);

/// Throws ConfigError unless the first two bottoms have as many samples, of as many values.
void CheckSamplesMatch(Blobs bottom);

/// Pairs the lines of `scores` with their labels.
ops::Classified Classify(const Context& ctx, const ops::Lines& lines, const Tensor& scores,
                         const Variable& labels, std::optional<int> ignored = std::nullopt);

/// The data of the first two bottoms, and those of their diffs that are wanted.
ops::TensorPair ReadPair(const Context& ctx, Blobs bottom);
ops::TensorPair WritePairDiffs(const Context& ctx, Flags propagate_down, Blobs bottom);

class LossLayer : public BuiltinLayer {
 public:
  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override;

 protected:
  /// The slots of saved().
  enum Slot { kDivisor, kIntermediate, kScores };

  /// Only the first `inputs` bottoms have gradients.
  LossLayer(LayerBase& owner, Arity bottoms, Arity tops, int inputs = 1);
  LossLayer(LayerBase& owner, const LayerTraits& traits) : BuiltinLayer(owner, traits) {}

  /// Called when the gradient of some input is wanted.
  virtual void Differentiate(Context& ctx, const ops::TermWeight& weight, Flags propagate_down,
                             Blobs bottom) = 0;

  /// Where this pass's loss goes. Without a divisor, it is the mean over the valid labels.
  ops::Mean MeanInto(Context& ctx, Variable& top, std::optional<Index> divisor);

  /// The divisor that `loss_param` asks for, for labels that come in `samples` equal groups.
  std::optional<Index> Normalization(Index samples, Index labels,
                                     LossParameter::NormalizationMode by_default) const;
};

/// A loss over one row of scores and one label for each sample.
class SampleLossBase : public LossLayer {
 public:
  void Reshape(Blobs bottom, Blobs top) final;

 protected:
  explicit SampleLossBase(LayerBase& owner)
      : LossLayer(owner, Arity::Exactly(2), Arity::Exactly(1)) {}

  static ops::Classified Samples(const Context& ctx, Blobs bottom);
};

/// A loss over the softmax of bottom 0. A second top, if there is one, gets the probabilities.
class SoftmaxLossBase : public LossLayer {
 public:
  void Reshape(Blobs bottom, Blobs top) override;

 protected:
  SoftmaxLossBase(LayerBase& owner, Arity bottoms, int axis, int most_tops = 2)
      : LossLayer(owner, bottoms, {1, most_tops}), axis_(axis) {}

  /// Reshape, for a layer that checks its labels itself.
  void ReshapeWithoutLabels(Blobs bottom, Blobs top);

  int axis() const { return axis_; }
  /// Of row-major scores.
  const ops::Lines& lines() const { return lines_; }
  /// MeanInto, as `loss_param` says.
  ops::Mean NormalizedInto(Context& ctx, Variable& top);
  /// Classify, with the labels of bottom 1 that `loss_param` does not ignore.
  ops::Classified WithLabels(const Context& ctx, const ops::Lines& lines, const Tensor& scores,
                             Blobs bottom) const;

 private:
  int axis_;
  ops::Lines lines_;
};

}  // namespace caffe
