#include "caffe/layers/activation/activation_layer.hpp"

namespace caffe {
namespace {

/// y = ln(1 + exp(x)), without overflow.
class BNLLLayer final : public ActivationLayer {
 public:
  explicit BNLLLayer(LayerBase& owner) : ActivationLayer(owner, {ops::Activation::kSoftplus}) {}
};

CAFFE_REGISTER_LAYER(BNLL, BNLLLayer);

}  // namespace
}  // namespace caffe
