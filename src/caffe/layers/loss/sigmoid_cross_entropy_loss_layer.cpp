#include "caffe/layers/loss/loss_layer.hpp"

namespace caffe {
namespace {

/// loss = -sum(t * log(p) + (1 - t) * log(1 - p)), for p = sigmoid(x) and targets t, divided by the
/// number of samples unless `loss_param` says otherwise.
class SigmoidCrossEntropyLossLayer final : public LossLayer {
 public:
  explicit SigmoidCrossEntropyLossLayer(LayerBase& owner)
      : LossLayer(owner, Arity::Exactly(2), Arity::Exactly(1)) {}

  void Reshape(Blobs bottom, Blobs top) override {
    CheckSamplesMatch(bottom);
    top[0].Reshape({});
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    const auto divisor =
        Normalization(bottom[0].shape()[0], bottom[0].count(), LossParameter::BATCH_SIZE);
    ops::SigmoidLoss(ctx, bottom[0].data().Read(ctx), Targets(ctx, bottom),
                     MeanInto(ctx, top[0], divisor));
  }

 private:
  ops::Labels Targets(const Context& ctx, Blobs bottom) const {
    return {.values = bottom[1].data().Read(ctx), .ignored = IgnoredLabel(settings().loss_param())};
  }

  void Differentiate(Context& ctx, const ops::TermWeight& weight, Flags /*propagate_down*/,
                     Blobs bottom) override {
    ops::SigmoidLossGradient(ctx, bottom[0].data().Read(ctx), Targets(ctx, bottom), weight,
                             bottom[0].diff().Write(ctx));
  }
};

CAFFE_REGISTER_LAYER(SigmoidCrossEntropyLoss, SigmoidCrossEntropyLossLayer);

}  // namespace
}  // namespace caffe
