#include "caffe/layers/activation/activation_layer.hpp"

namespace caffe {
namespace {

/// y = x > threshold ? 1 : 0. The gradient is zero.
class ThresholdLayer final : public ActivationLayer {
 public:
  explicit ThresholdLayer(LayerBase& owner)
      : ActivationLayer(
            owner, {ops::Activation::kStep, owner.layer_param().threshold_param().threshold()}) {}
};

CAFFE_REGISTER_LAYER(Threshold, ThresholdLayer);

}  // namespace
}  // namespace caffe
