#include "caffe/layers/activation/activation_layer.hpp"

namespace caffe {
namespace {

/// y = log_base(shift + scale * x).
class LogLayer final : public ActivationLayer {
 public:
  explicit LogLayer(LayerBase& owner)
      : ActivationLayer(owner, FunctionFor(owner.layer_param().log_param())) {}

 private:
  static ops::Activation FunctionFor(const LogParameter& log) {
    if (log.base() == 1) throw ConfigError("log_param.base is 1, to which there is no logarithm");
    return {ops::Activation::kLog, log.scale(), log.shift(), 1 / LogOfBase(log.base())};
  }
};

CAFFE_REGISTER_LAYER(Log, LogLayer);

}  // namespace
}  // namespace caffe
