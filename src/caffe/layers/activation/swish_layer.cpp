#include "caffe/layers/activation/activation_layer.hpp"

namespace caffe {
namespace {

/// y = x / (1 + exp(-beta * x)).
class SwishLayer final : public ActivationLayer {
 public:
  explicit SwishLayer(LayerBase& owner)
      : ActivationLayer(owner,
                        {ops::Activation::kSwish, owner.layer_param().swish_param().beta()}) {}
};

CAFFE_REGISTER_LAYER(Swish, SwishLayer);

}  // namespace
}  // namespace caffe
