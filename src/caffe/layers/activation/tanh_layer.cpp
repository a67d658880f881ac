#include "caffe/layers/activation/activation_layer.hpp"

namespace caffe {
namespace {

/// y = tanh(x).
class TanHLayer final : public ActivationLayer {
 public:
  explicit TanHLayer(LayerBase& owner) : ActivationLayer(owner, {ops::Activation::kTanh}) {}
};

CAFFE_REGISTER_LAYER(TanH, TanHLayer);

}  // namespace
}  // namespace caffe
