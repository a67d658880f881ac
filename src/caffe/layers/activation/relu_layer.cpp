#include "caffe/layers/activation/activation_layer.hpp"

namespace caffe {
namespace {

/// y = x > 0 ? x : negative_slope * x.
class ReLULayer final : public ActivationLayer {
 public:
  explicit ReLULayer(LayerBase& owner)
      : ActivationLayer(
            owner, {ops::Activation::kRelu, owner.layer_param().relu_param().negative_slope()}) {}

  FusionRole role(Blobs /*bottom*/) override {
    const double slope = function().a;
    if (slope < 0) return {};
    return RectifyRole{{.negative_slope = slope}};
  }
};

CAFFE_REGISTER_LAYER(ReLU, ReLULayer);

}  // namespace
}  // namespace caffe
