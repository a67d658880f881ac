#include "caffe/layers/loss/loss_layer.hpp"

#include <cmath>

namespace caffe {
namespace {

Index PreFixedDivisor(float given) {
  if (given >= 1 && given <= 0x1p31F && given == std::trunc(given))
    return static_cast<Index>(given);
  throw ConfigError("pre_fixed_normalizer is {:g}, but must be a whole number from 1 to 2^31",
                    given);
}

}  // namespace

ops::Lines SamplesOf(const Shape& shape) {
  if (shape.rank() == 0) throw ConfigError("a bottom is a scalar, but needs an axis of samples");
  return ops::Lines::Rows(shape);
}

void CheckLabelCount(const ops::Lines& lines, Blobs bottom) {
  if (bottom[1].count() != lines.count()) {
    throw ConfigError(
        "the scores ({}) make {} predictions over {} classes, but the labels ({}) number {}. Give "
        "one label, a class number, for each prediction.",
        bottom[0].shape(), lines.count(), lines.length, bottom[1].shape(), bottom[1].count());
  }
  if (lines.length == 0 && lines.count() > 0) {
    throw ConfigError("the scores ({}) have no classes", bottom[0].shape());
  }
}

void CheckSamplesMatch(Blobs bottom) {
  const ops::Lines first = SamplesOf(bottom[0].shape());
  const ops::Lines second = SamplesOf(bottom[1].shape());
  if (first.outer != second.outer || first.length != second.length) {
    throw ConfigError(
        "the first bottom ({}) has {} samples of {} values, but the second ({}) has {} of {}. "
        "Both numbers must agree.",
        bottom[0].shape(), first.outer, first.length, bottom[1].shape(), second.outer,
        second.length);
  }
}

ops::Classified Classify(const Context& ctx, const ops::Lines& lines, const Tensor& scores,
                         const Variable& labels, std::optional<int> ignored) {
  return {lines, scores, {labels.data().Read(ctx), lines.length, ignored}};
}

ops::TensorPair ReadPair(const Context& ctx, Blobs bottom) {
  return {bottom[0].data().Read(ctx), bottom[1].data().Read(ctx)};
}

ops::TensorPair WritePairDiffs(const Context& ctx, Flags propagate_down, Blobs bottom) {
  const auto diff = [&](int i) {
    return propagate_down[i] ? bottom[i].diff().Write(ctx) : Tensor();
  };
  return {diff(0), diff(1)};
}

LossLayer::LossLayer(LayerBase& owner, Arity bottoms, Arity tops, int inputs)
    : BuiltinLayer(owner, {.bottoms = bottoms,
                           .tops = tops,
                           .is_loss = true,
                           .first_bottom_without_gradient = inputs,
                           .backward_reads_tops = false}) {}

void LossLayer::Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) {
  bool wanted = false;
  for (int i = 0; i < bottom.size(); ++i) {
    if (!propagate_down[i]) continue;
    if (i >= traits().first_bottom_without_gradient) {
      throw ConfigError(
          "bottom {} depends on parameters, but the loss has no gradient with respect to it. Set "
          "propagate_down: false for it.",
          i);
    }
    wanted = true;
  }
  if (wanted) {
    Differentiate(ctx, {top[0].diff().Read(ctx), saved(kDivisor)}, propagate_down, bottom);
  }
}

ops::Mean LossLayer::MeanInto(Context& ctx, Variable& top, std::optional<Index> divisor) {
  Save(kDivisor, ctx.Allocate({}, top.type()));
  return {top.data().Write(ctx), saved(kDivisor), divisor};
}

std::optional<Index> LossLayer::Normalization(Index samples, Index labels,
                                              LossParameter::NormalizationMode by_default) const {
  const LossParameter& loss = settings().loss_param();
  LossParameter::NormalizationMode mode = by_default;
  if (loss.has_normalization()) {
    mode = loss.normalization();
  } else if (loss.has_normalize()) {
    mode = loss.normalize() ? LossParameter::VALID : LossParameter::BATCH_SIZE;
  }
  switch (mode) {
    case LossParameter::FULL:
      return labels;
    case LossParameter::BATCH_SIZE:
      return samples;
    case LossParameter::NONE:
      return 1;
    case LossParameter::PRE_FIXED:
      return PreFixedDivisor(loss.pre_fixed_normalizer());
    case LossParameter::VALID:
      break;
  }
  return std::nullopt;
}

void SampleLossBase::Reshape(Blobs bottom, Blobs top) {
  CheckLabelCount(SamplesOf(bottom[0].shape()), bottom);
  top[0].Reshape({});
}

ops::Classified SampleLossBase::Samples(const Context& ctx, Blobs bottom) {
  return Classify(ctx, SamplesOf(bottom[0].shape()), bottom[0].data().Read(ctx), bottom[1]);
}

void SoftmaxLossBase::Reshape(Blobs bottom, Blobs top) {
  ReshapeWithoutLabels(bottom, top);
  CheckLabelCount(lines_, bottom);
}

void SoftmaxLossBase::ReshapeWithoutLabels(Blobs bottom, Blobs top) {
  lines_ = ops::Lines::Along(bottom[0].shape(), axis_);
  top[0].Reshape({});
  if (top.size() > 1) top[1].Reshape(bottom[0].shape());
}

ops::Mean SoftmaxLossBase::NormalizedInto(Context& ctx, Variable& top) {
  return MeanInto(ctx, top, Normalization(lines_.outer, lines_.count(), LossParameter::VALID));
}

ops::Classified SoftmaxLossBase::WithLabels(const Context& ctx, const ops::Lines& lines,
                                            const Tensor& scores, Blobs bottom) const {
  return Classify(ctx, lines, scores, bottom[1], IgnoredLabel(settings().loss_param()));
}

}  // namespace caffe
