#include "caffe/layers/detection/checks.hpp"
#include "caffe/layers/loss/loss_layer.hpp"
#include "caffe/ops/loss/pair_loss.hpp"

namespace caffe {
namespace {

/// loss = sum(outside * f(inside * (a - b))) / N, for N samples, where f(d) = (sigma d)^2 / 2 if
/// |d| < 1 / sigma^2, else |d| - 1 / (2 sigma^2). The weights are optional third and fourth
/// bottoms, and count as constants: Faster R-CNN derives them from its own proposals.
class SmoothL1LossLayer final : public LossLayer {
 public:
  explicit SmoothL1LossLayer(LayerBase& owner)
      : LossLayer(owner, {2, 4}, Arity::Exactly(1), /*inputs=*/2),
        sigma_(PositiveSetting("sigma", settings().smooth_l1_loss_param().sigma())) {
    if (settings().has_loss_param()) {
      throw ConfigError(
          "loss_param is ambiguous here: Fast R-CNN ignores it, and R-FCN's fork divides by it. "
          "Remove it, and set loss_weight for a divisor other than the batch size.");
    }
  }

  void Reshape(Blobs bottom, Blobs top) override {
    CheckSamplesMatch(bottom);
    for (int i = 2; i < bottom.size(); ++i) {
      if (bottom[i].count() == bottom[0].count()) continue;
      throw ConfigError("bottom {} is {}, but must have a weight for each value of bottom 0 ({})",
                        i, bottom[i].shape(), bottom[0].shape());
    }
    top[0].Reshape({});
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    ops::SmoothL1Loss(ctx, Terms(ctx, bottom), MeanInto(ctx, top[0], bottom[0].shape()[0]));
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    std::vector<bool> of_inputs = propagate_down;
    for (int i = 2; i < bottom.size(); ++i) {
      if (propagate_down[i]) bottom[i].diff().SetZero();
      of_inputs[i] = false;
    }
    LossLayer::Backward(ctx, top, of_inputs, bottom);
  }

 private:
  void Differentiate(Context& ctx, const ops::TermWeight& weight, Flags propagate_down,
                     Blobs bottom) override {
    ops::SmoothL1LossGradient(ctx, Terms(ctx, bottom), weight,
                              WritePairDiffs(ctx, propagate_down, bottom));
  }

  ops::SmoothL1Terms Terms(const Context& ctx, Blobs bottom) const {
    const auto weights = [&](int i) {
      return i < bottom.size() ? bottom[i].data().Read(ctx) : Tensor();
    };
    return {ReadPair(ctx, bottom), weights(2), weights(3), 1 / (sigma_ * sigma_)};
  }

  double sigma_;
};

CAFFE_REGISTER_LAYER(SmoothL1Loss, SmoothL1LossLayer);

}  // namespace
}  // namespace caffe
