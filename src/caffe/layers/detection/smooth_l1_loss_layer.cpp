#include "caffe/layers/detection/checks.hpp"
#include "caffe/layers/loss/loss_layer.hpp"
#include "caffe/layers/vision/planes.hpp"
#include "caffe/ops/loss/pair_loss.hpp"
#include "caffe/ops/map/map.hpp"
#include "caffe/ops/reduce/reduce.hpp"

namespace caffe {
namespace {

/// loss = sum(outside * f(inside * (a - b))) / N, for N samples, where f(d) = (sigma d)^2 / 2 if
/// |d| < 1 / sigma^2, else |d| - 1 / (2 sigma^2). The weights are optional third and fourth
/// bottoms, and count as constants: Faster R-CNN derives them from its own proposals.
class SmoothL1LossLayer : public LossLayer {
 public:
  explicit SmoothL1LossLayer(LayerBase& owner) : SmoothL1LossLayer(owner, {2, 4}, {1, 1}) {
    if (settings().has_loss_param()) {
      throw ConfigError(
          "loss_param is ambiguous here: Fast R-CNN ignores it, and R-FCN's fork divides by it. "
          "Remove it, or choose R-FCN's layer with the type SmoothL1LossOHEM.");
    }
  }

  void Reshape(Blobs bottom, Blobs top) override {
    CheckSamplesMatch(bottom);
    for (int i = 2; i < bottom.size(); ++i) {
      if (bottom[i].count() == bottom[0].count()) continue;
      throw ConfigError("bottom {} is {}, but must have a weight for each value of bottom 0 ({})",
                        i, bottom[i].shape(), bottom[0].shape());
    }
    top[0].Reshape({});
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    ops::SmoothL1Loss(ctx, Terms(ctx, bottom),
                      MeanInto(ctx, top[0], DivisorFor(bottom[0].shape())));
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    std::vector<bool> of_inputs = propagate_down;
    for (int i = 2; i < bottom.size(); ++i) {
      if (propagate_down[i]) bottom[i].diff().SetZero();
      of_inputs[i] = false;
    }
    LossLayer::Backward(ctx, top, of_inputs, bottom);
  }

 protected:
  SmoothL1LossLayer(LayerBase& owner, Arity bottoms, Arity tops)
      : LossLayer(owner, bottoms, tops, /*inputs=*/2),
        sigma_(PositiveSetting("sigma", settings().smooth_l1_loss_param().sigma())) {}

  ops::SmoothL1Terms Terms(const Context& ctx, Blobs bottom) const {
    const auto weights = [&](int i) {
      return i < bottom.size() ? bottom[i].data().Read(ctx) : Tensor();
    };
    return {ReadPair(ctx, bottom), weights(2), weights(3), 1 / (sigma_ * sigma_)};
  }

 private:
  virtual Index DivisorFor(const Shape& predictions) const { return predictions[0]; }

  void Differentiate(Context& ctx, const ops::TermWeight& weight, Flags propagate_down,
                     Blobs bottom) override {
    ops::SmoothL1LossGradient(ctx, Terms(ctx, bottom), weight,
                              WritePairDiffs(ctx, propagate_down, bottom));
  }

  double sigma_;
};

/// R-FCN's: it has inside weights only, and divides as `loss_param` says, where a position has one
/// label for all its channels. A second top gets the sum of each position's terms.
class SmoothL1LossOHEMLayer final : public SmoothL1LossLayer {
 public:
  explicit SmoothL1LossOHEMLayer(LayerBase& owner) : SmoothL1LossLayer(owner, {2, 3}, {1, 2}) {}

  void Reshape(Blobs bottom, Blobs top) override {
    SmoothL1LossLayer::Reshape(bottom, top);
    positions_ = ops::Lines::Along(bottom[0].shape(), 1);
    if (top.size() < 2) return;
    Shape each = WithFourAxes(bottom[0].shape());
    each[1] = 1;
    top[1].Reshape(each);
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    SmoothL1LossLayer::Forward(ctx, bottom, top);
    if (top.size() < 2) return;
    ops::SumLines(ctx, {positions_}, EachTerm(ctx, Terms(ctx, bottom)), {top[1].data().Write(ctx)});
  }

 private:
  Index DivisorFor(const Shape& predictions) const override {
    return Normalization(predictions[0], positions_.count(), LossParameter::VALID)
        .value_or(positions_.count());
  }

  static Tensor EachTerm(const Context& ctx, const ops::SmoothL1Terms& terms) {
    using enum ops::Primitive;
    const Shape flat{terms.x.a.count()};
    std::vector<ops::MapInput> inputs;
    ops::Formula formula;
    const auto input = [&](const Tensor& values) {
      inputs.push_back({ops::Role::kElements, values.Reshaped(flat)});
      return formula.Input(static_cast<int>(inputs.size()) - 1);
    };
    const int predicted = input(terms.x.a);
    int error = formula.Apply(kSubtract, predicted, input(terms.x.b));
    if (terms.inside) error = formula.Apply(kMultiply, error, input(terms.inside));
    // With m = min(|d|, 1), both pieces are m (|d| - m / 2).
    const int size = formula.Apply(kAbs, error);
    const int capped = formula.Apply(kMin, size, formula.Constant(1));
    const int rest = formula.Apply(kMultiplyAdd, capped, formula.Constant(-0.5), size);
    ops::MapOutput each{ops::Role::kElements, formula.Apply(kMultiply, capped, rest),
                        ctx.Allocate(flat, terms.x.a.format())};
    ops::Map(ctx, {flat, each.tensor.format(), {}}, formula, inputs, {&each, 1});
    return each.tensor;
  }

  ops::Lines positions_;
};

CAFFE_REGISTER_LAYER(SmoothL1Loss, SmoothL1LossLayer);
CAFFE_REGISTER_LAYER(SmoothL1LossOHEM, SmoothL1LossOHEMLayer);

}  // namespace
}  // namespace caffe
