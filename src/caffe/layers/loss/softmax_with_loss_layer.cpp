#include <limits>

#include "caffe/layers/loss/loss_layer.hpp"

namespace caffe {
namespace {

/// loss = -sum(log(softmax(x)[label])), normalised as `loss_param` says.
class SoftmaxWithLossLayer final : public SoftmaxLossBase {
 public:
  explicit SoftmaxWithLossLayer(LayerBase& owner)
      : SoftmaxLossBase(owner, Arity::Exactly(2), owner.layer_param().softmax_param().axis()) {}

 private:
  void Measure(Context& ctx, Blobs bottom, const ops::Mean& loss) override {
    ops::LogLoss(ctx, Probabilities(ctx, bottom), std::numeric_limits<float>::min(), loss);
  }

  void Differentiate(Context& ctx, const ops::TermWeight& weight, Flags /*propagate_down*/,
                     Blobs bottom) override {
    ops::SoftmaxLossGradient(ctx, Probabilities(ctx, bottom), weight, bottom[0].diff().Write(ctx));
  }
};

CAFFE_REGISTER_LAYER(SoftmaxWithLoss, SoftmaxWithLossLayer);

}  // namespace
}  // namespace caffe
