// A layer from a formula, with settings of its own. It has no backward pass and no device code, and
// runs wherever the net does, fused with its neighbours.
#include <vector>

#include "caffe/formula_layer.hpp"

namespace caffe {

/// y = x * sigmoid(slope * x), with a learned slope for each channel.
class LearnedSwishLayer : public FormulaLayer {
 public:
  explicit LearnedSwishLayer(const LayerParameter& param) : settings_(param.learned_swish_param()) {
    if (!settings_.has_filler()) settings_.mutable_filler()->set_value(1);
  }

  std::vector<Parameter> Parameters(
      const std::vector<std::vector<int>>& bottom_shapes) const override {
    CHECK_GE(bottom_shapes[0].size(), 2U) << "the bottom needs a batch and channels";
    return {{{settings_.channel_shared() ? 1 : bottom_shapes[0][1]}, settings_.filler()}};
  }

  Values Formula(const Values& bottom, const Values& parameters) const override {
    const Value x = bottom[0];
    const Value slopes = Broadcast(parameters[0], x.shape(), 1, settings_.channel_shared() ? 1 : 2);
    return {x * Sigmoid(slopes * x)};
  }

 private:
  LearnedSwishParameter settings_;
};

REGISTER_FORMULA_LAYER(LearnedSwish);

}  // namespace caffe
