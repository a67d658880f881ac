#include <cmath>

#include "caffe/layers/activation/activation_layer.hpp"

namespace caffe {
namespace {

/// y = (shift + scale * x) ^ power.
class PowerLayer final : public ActivationLayer {
 public:
  explicit PowerLayer(LayerBase& owner)
      : ActivationLayer(owner, FunctionFor(owner.layer_param().power_param())) {}

 private:
  static ops::Activation FunctionFor(const PowerParameter& given) {
    if (given.power() == 1) return {ops::Activation::kAffine, given.scale(), given.shift()};
    if (given.power() == 0 || given.scale() == 0) {
      // A constant, whose derivative the general formula could make 0 * infinity.
      return {ops::Activation::kAffine, 0, std::pow(double{given.shift()}, double{given.power()})};
    }
    return {ops::Activation::kPower, given.scale(), given.shift(), given.power()};
  }
};

CAFFE_REGISTER_LAYER(Power, PowerLayer);

}  // namespace
}  // namespace caffe
