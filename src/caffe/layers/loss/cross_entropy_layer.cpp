#include "caffe/layers/loss/cross_entropy_layer.hpp"

#include <algorithm>

#include "caffe/ops/softmax/softmax.hpp"

namespace caffe {
namespace {

/// Whether VALID divides by the sum of the labels' weights. SegNet's divides by their number.
bool CountsClassWeights(const LossParameter& loss) {
  return !loss.soft_labels() && !loss.weight_by_label_freqs();
}

}  // namespace

CrossEntropyLayer::CrossEntropyLayer(LayerBase& owner)
    : SoftmaxLossBase(owner, Arity::Exactly(2), owner.layer_param().softmax_param().axis()),
      given_(settings().loss_param()) {}

bool CrossEntropyLayer::IsNeededFor(const LossParameter& loss) {
  return loss.label_smoothing() != 0 || loss.soft_labels() || !loss.class_weighting().empty();
}

void CrossEntropyLayer::Reshape(Blobs bottom, Blobs top) {
  if (!given_.soft_labels()) {
    SoftmaxLossBase::Reshape(bottom, top);
  } else {
    ReshapeWithoutLabels(bottom, top);
    CheckSamplesMatch(bottom);
  }
  if (given_.class_weighting().empty()) return;
  if (given_.class_weighting_size() != lines().length) {
    throw ConfigError(
        "loss_param has {} values of class_weighting, but the scores ({}) have {} classes",
        given_.class_weighting_size(), bottom[0].shape(), lines().length);
  }
  if (!weights_) SetWeights(top[0].type());
}

void CrossEntropyLayer::SetWeights(DataType type) {
  // A mean over the labels' weights is the same at any scale, and a divisor is never below 1.
  double unit = 1;
  if (CountsClassWeights(given_) && !Normalization(1, 1, LossParameter::VALID)) {
    for (const double weight : given_.class_weighting()) {
      if (weight > 0) unit = std::min(unit, weight);
    }
  }
  weights_.emplace(type).Reshape({given_.class_weighting_size()});
  WithRealType(type, [&]<typename T>(T) {
    std::transform(given_.class_weighting().begin(), given_.class_weighting().end(),
                   weights_->WriteHost().host<T>().begin(),
                   [&](double weight) { return static_cast<T>(weight / unit); });
  });
}

ops::CrossEntropyTerms CrossEntropyLayer::TermsOf(const Context& ctx, const Tensor& scores,
                                                  const Tensor& normalizers, Blobs bottom) const {
  return {.x = WithLabels(ctx, lines(), scores, bottom),
          .normalizers = normalizers,
          .weights = weights_ ? weights_->Read(ctx) : Tensor(),
          .are_soft = given_.soft_labels(),
          .counts_weights = CountsClassWeights(given_),
          .smoothing = given_.label_smoothing(),
          .gamma = settings().type() == "FocalLoss" ? settings().focal_loss_param().gamma() : 0,
          .alpha = settings().focal_loss_param().alpha()};
}

void CrossEntropyLayer::Forward(Context& ctx, Blobs bottom, Blobs top) {
  // A later layer may overwrite the scores in place.
  const Tensor x =
      ctx.backward_follows ? bottom[0].data().Snapshot(ctx) : bottom[0].data().Read(ctx);
  const Tensor normalizers = ops::SoftmaxNormalizers(ctx, lines(), x);
  ops::CrossEntropy(ctx, TermsOf(ctx, x, normalizers, bottom), NormalizedInto(ctx, top[0]));
  if (top.size() > 1) ops::Softmax(ctx, lines(), x, top[1].data().Write(ctx));
  if (!ctx.backward_follows) return;
  Save(kScores, x);
  Save(kIntermediate, normalizers);
}

void CrossEntropyLayer::Differentiate(Context& ctx, const ops::TermWeight& weight,
                                      Flags /*propagate_down*/, Blobs bottom) {
  ops::CrossEntropyGradient(ctx, TermsOf(ctx, saved(kScores), saved(kIntermediate), bottom), weight,
                            bottom[0].diff().Write(ctx));
}

namespace {
CAFFE_REGISTER_LAYER(FocalLoss, CrossEntropyLayer);
}  // namespace

}  // namespace caffe
