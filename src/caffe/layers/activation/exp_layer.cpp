#include "caffe/layers/activation/activation_layer.hpp"

namespace caffe {
namespace {

/// y = base ^ (shift + scale * x).
class ExpLayer final : public ActivationLayer {
 public:
  explicit ExpLayer(LayerBase& owner)
      : ActivationLayer(owner, FunctionFor(owner.layer_param().exp_param())) {}

 private:
  static ops::Activation FunctionFor(const ExpParameter& exp) {
    const double log_base = LogOfBase(exp.base());
    return {ops::Activation::kExp, log_base * exp.scale(), log_base * exp.shift()};
  }
};

CAFFE_REGISTER_LAYER(Exp, ExpLayer);

}  // namespace
}  // namespace caffe
