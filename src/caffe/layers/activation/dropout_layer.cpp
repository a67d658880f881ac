#include "caffe/graph/ops/dropout.hpp"
#include "caffe/layers/lowering/lowered_layer.hpp"

namespace caffe {
namespace {

/// In TRAIN, y = 0 with probability dropout_ratio, else x / (1 - dropout_ratio). In TEST, y = x.
/// Without `scale_train`, both are multiplied by 1 - dropout_ratio. StochasticDepth draws once for
/// each entry of axis 0.
class DropoutLayer final : public LoweredLayer {
 public:
  explicit DropoutLayer(LayerBase& owner)
      : LoweredLayer(owner, {.allows_in_place = true, .is_random = true}) {
    const DropoutParameter& given = settings().dropout_param();
    const bool has_effect = phase() == TRAIN || !given.scale_train();
    mask_ = {.ratio = has_effect ? given.dropout_ratio() : 0, .keeps_mean = given.scale_train()};
    if (mask_.ratio >= 0 && mask_.ratio < 1) return;
    throw ConfigError("dropout_ratio is {:g}, but must be at least 0 and below 1", mask_.ratio);
  }

  void Reshape(Blobs bottom, Blobs top) override { top[0].Reshape(bottom[0].shape()); }

  void BeginPass() override { mask_.key = NextRandomKey(); }

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    if (mask_.ratio == 0) return bottom;
    const Value x = bottom[0];
    if (phase() == TEST) return {x * (1 - mask_.ratio)};
    if (settings().type() != "StochasticDepth" || x.shape().rank() < 2) return {Dropout(mask_, x)};
    const Value factors = Dropout(mask_, Constant(x.graph(), {x.shape()[0]}, 1));
    return {x * Broadcast(factors, x.shape(), {0, 1})};
  }

 private:
  ops::DropoutMask mask_{};
};

CAFFE_REGISTER_LAYER(Dropout, DropoutLayer);
CAFFE_REGISTER_LAYER(StochasticDepth, DropoutLayer);

}  // namespace
}  // namespace caffe
