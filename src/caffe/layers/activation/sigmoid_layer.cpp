#include "caffe/layers/activation/activation_layer.hpp"

namespace caffe {
namespace {

/// y = 1 / (1 + exp(-x)).
class SigmoidLayer final : public ActivationLayer {
 public:
  explicit SigmoidLayer(LayerBase& owner) : ActivationLayer(owner, {ops::Activation::kSigmoid}) {}
};

CAFFE_REGISTER_LAYER(Sigmoid, SigmoidLayer);

}  // namespace
}  // namespace caffe
