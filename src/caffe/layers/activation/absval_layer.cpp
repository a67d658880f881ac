#include "caffe/layers/activation/activation_layer.hpp"

namespace caffe {
namespace {

/// y = |x|. The gradient at 0 is 0.
class AbsValLayer final : public ActivationLayer {
 public:
  explicit AbsValLayer(LayerBase& owner) : ActivationLayer(owner, {ops::Activation::kAbs}) {}
};

CAFFE_REGISTER_LAYER(AbsVal, AbsValLayer);

}  // namespace
}  // namespace caffe
