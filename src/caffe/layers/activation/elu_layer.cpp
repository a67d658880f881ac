#include "caffe/layers/activation/activation_layer.hpp"

namespace caffe {
namespace {

/// y = x > 0 ? x : alpha * (exp(x) - 1).
class ELULayer final : public ActivationLayer {
 public:
  explicit ELULayer(LayerBase& owner)
      : ActivationLayer(owner, {ops::Activation::kElu, owner.layer_param().elu_param().alpha()}) {}
};

CAFFE_REGISTER_LAYER(ELU, ELULayer);

}  // namespace
}  // namespace caffe
