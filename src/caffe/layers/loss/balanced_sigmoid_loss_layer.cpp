#include <algorithm>
#include <array>

#include "caffe/layers/loss/loss_layer.hpp"
#include "caffe/layers/lowering/traced_layer.hpp"

namespace caffe {
namespace {

/// The sigmoid cross-entropy of each sample, in which either class weighs as much as the other's
/// share of the sample, times its `class_weighting`. Targets that are neither 0 nor 1 do not count.
class BalancedSigmoidLossLayer final : public TracedLayer {
 public:
  explicit BalancedSigmoidLossLayer(LayerBase& owner)
      : TracedLayer(
            owner,
            {.bottoms = Arity::Exactly(2), .is_loss = true, .first_bottom_without_gradient = 1}) {
    const auto& given = settings().loss_param().class_weighting();
    if (!given.empty() && given.size() != 2) {
      throw ConfigError("loss_param has {} values of class_weighting, but there are 2 classes",
                        given.size());
    }
    std::ranges::copy(given, class_weights_.begin());
  }

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    const ops::Lines samples = SamplesOf(bottom[0].shape());
    const Shape rows{samples.outer, samples.length};
    if (bottom[1].shape().count() != rows.count()) {
      throw ConfigError("the scores ({}) need one target each, but the targets are {}",
                        bottom[0].shape(), bottom[1].shape());
    }
    const Value x = graph::Reshape(bottom[0], rows);
    const Value targets = graph::Reshape(bottom[1], rows);
    const Value is_one = Equal(targets, 1);
    const Value is_zero = Equal(targets, 0);
    const Value ones = Sum(is_one, {0, 1});
    const Value zeros = Sum(is_zero, {0, 1});
    const Value divisor = Max(ones + zeros, 1) * static_cast<double>(samples.outer);
    const Value weight = is_one * Broadcast(zeros / divisor * class_weights_[1], rows, {0, 1}) +
                         is_zero * Broadcast(ones / divisor * class_weights_[0], rows, {0, 1});

    const Value wrong = Select(is_one, -x, x);
    const Value softplus = Max(wrong, 0) + Log1p(Exp(-Abs(wrong)));
    const Value terms = weight * WithDerivative(softplus, wrong, Sigmoid(wrong));
    return {graph::Reshape(Sum(terms, {0, 0}), {})};
  }

 private:
  std::array<double, 2> class_weights_ = {1, 1};
};

CAFFE_REGISTER_LAYER(BalancedSigmoidLoss, BalancedSigmoidLossLayer);

}  // namespace
}  // namespace caffe
