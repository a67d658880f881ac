#include "caffe/layers/loss/loss_layer.hpp"
#include "caffe/layers/lowering/lowered_layer.hpp"

namespace caffe {
namespace {

/// loss = sum((a - b)^2) / 2N, for N samples.
class EuclideanLossLayer final : public LossLayer {
 public:
  explicit EuclideanLossLayer(LayerBase& owner)
      : LossLayer(owner, Arity::Exactly(2), Arity::Exactly(1), /*inputs=*/2) {}

  void Reshape(Blobs bottom, Blobs top) override {
    CheckSamplesMatch(bottom);
    top[0].Reshape({});
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    ops::SquaredLoss(ctx, ReadPair(ctx, bottom), MeanInto(ctx, top[0], 2 * bottom[0].shape()[0]));
  }

 private:
  void Differentiate(Context& ctx, const ops::TermWeight& weight, Flags propagate_down,
                     Blobs bottom) override {
    ops::SquaredLossGradient(ctx, ReadPair(ctx, bottom), weight,
                             WritePairDiffs(ctx, propagate_down, bottom));
  }
};

/// OpenCL Caffe's form, with weights w as a third bottom: loss = mean((w (a - b))^2) / 2 over all
/// elements. As there, the gradient has w once and not squared.
class WeightedEuclideanLossLayer final : public LoweredLayer {
 public:
  explicit WeightedEuclideanLossLayer(LayerBase& owner)
      : LoweredLayer(
            owner,
            {.bottoms = Arity::Exactly(3), .is_loss = true, .first_bottom_without_gradient = 2}) {}

  void Reshape(Blobs bottom, Blobs top) override {
    CheckSamplesMatch(bottom);
    if (bottom[2].count() != bottom[0].count()) {
      throw ConfigError("the weights ({}) must be as many as the predictions ({})",
                        bottom[2].shape(), bottom[0].shape());
    }
    top[0].Reshape({});
  }

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    const Shape shape = bottom[0].shape();
    const Value error = bottom[0] - graph::Reshape(bottom[1], shape);
    const Value weighted = error * WithoutGradient(graph::Reshape(bottom[2], shape));
    const Value terms = WithDerivative(weighted * weighted * 0.5, error, weighted);
    return {graph::Reshape(Mean(terms, {}), {})};
  }
};

[[maybe_unused]] const bool kEuclideanLossRegistered =
    RegisterBuiltinLayer("EuclideanLoss", [](LayerBase& owner) -> std::unique_ptr<BuiltinLayer> {
      if (owner.layer_param().bottom_size() == 3) {
        return std::make_unique<WeightedEuclideanLossLayer>(owner);
      }
      return std::make_unique<EuclideanLossLayer>(owner);
    });

}  // namespace
}  // namespace caffe
