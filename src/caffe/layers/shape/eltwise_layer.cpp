#include <algorithm>

#include "caffe/layers/builtin_layer.hpp"
#include "caffe/layers/shape/common_format.hpp"
#include "caffe/ops/elementwise/combine.hpp"

namespace caffe {
namespace {

/// y = the sum of coeff[i] * x[i], the product or the maximum of two or more bottoms of one shape.
/// Of equal maxima, the second bottom gets the gradient, or else the earliest.
class EltwiseLayer final : public BuiltinLayer {
 public:
  explicit EltwiseLayer(LayerBase& owner)
      : BuiltinLayer(owner, {.bottoms = Arity::AtLeast(2),
                             .allows_in_place = true,
                             .backward_reads_bottoms = false,
                             .backward_reads_tops = false,
                             .runs_on_fast_host = true}),
        how_(CombinationFor(settings().eltwise_param().operation())) {}

  void SetUp(Blobs bottom, Blobs /*top*/) override {
    const auto& coeff = settings().eltwise_param().coeff();
    if (!coeff.empty() && coeff.size() != bottom.size()) {
      throw ConfigError("there are {} values of coeff for {} bottoms; give one for each, or none",
                        coeff.size(), bottom.size());
    }
    if (!coeff.empty() && how_ == ops::Combination::kProduct) {
      throw ConfigError("coeff applies to operation: SUM, not to PROD; remove it");
    }
    weights_.assign(bottom.size(), 1);
    if (how_ == ops::Combination::kSum) std::copy(coeff.begin(), coeff.end(), weights_.begin());
  }

  void Reshape(Blobs bottom, Blobs top) override {
    for (int i = 1; i < bottom.size(); ++i) {
      if (bottom[i].shape() == bottom[0].shape()) continue;
      throw ConfigError("bottom {} is {}, but bottom 0 is {}; all must have one shape", i,
                        bottom[i].shape(), bottom[0].shape());
    }
    top[0].Reshape(bottom[0].shape());
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    const Format format = CommonFormat(ctx, DataOf(bottom));
    const bool keep = ctx.backward_follows && how_ != ops::Combination::kSum;
    std::vector<ops::Term> terms;
    for (int i = 0; i < bottom.size(); ++i) {
      if (keep) Save(i, bottom[i].data().Snapshot(ctx, format));
      terms.push_back({bottom[i].data().Read(ctx, format), weights_[i]});
    }
    ops::Combine(ctx, how_, terms, top[0].data().Write(ctx, format));
    if (keep && how_ == ops::Combination::kMaximum) {
      Save(bottom.size(), top[0].data().Snapshot(ctx, format));
    }
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    const Array& dy = top[0].diff();
    if (how_ == ops::Combination::kMaximum) return BackwardMaximum(ctx, dy, propagate_down, bottom);
    // The first bottom comes last, since its diff may be the top's.
    for (int i = bottom.size() - 1; i >= 0; --i) {
      if (!propagate_down[i]) continue;
      if (how_ == ops::Combination::kSum && weights_[i] == 1) {
        bottom[i].diff().CopyFrom(ctx, dy);
      } else {
        BackwardFactors(ctx, dy, i, bottom);
      }
    }
  }

  FusionRole role(Blobs /*bottom*/) override {
    if (how_ == ops::Combination::kSum && weights_ == std::vector{1.0, 1.0}) return SumRole{};
    return {};
  }

 private:
  static ops::Combination CombinationFor(EltwiseParameter::EltwiseOp operation) {
    if (operation == EltwiseParameter::SUM) return ops::Combination::kSum;
    return operation == EltwiseParameter::PROD ? ops::Combination::kProduct
                                               : ops::Combination::kMaximum;
  }

  /// The gradient of one bottom is dy times its weight and, in a product, the other bottoms.
  void BackwardFactors(Context& ctx, const Array& dy, int index, Blobs bottom) const {
    const bool is_product = how_ == ops::Combination::kProduct;
    const Format format = is_product ? saved(index).format() : dy.format(ctx);
    std::vector<ops::Term> factors = {{dy.Read(ctx, format), weights_[index]}};
    for (int other = 0; is_product && other < bottom.size(); ++other) {
      if (other != index) factors.push_back({saved(other)});
    }
    ops::Combine(ctx, ops::Combination::kProduct, factors, bottom[index].diff().Write(ctx, format));
  }

  void BackwardMaximum(Context& ctx, const Array& dy, Flags propagate_down, Blobs bottom) const {
    const Tensor& y = saved(bottom.size());
    const Tensor rest = ctx.AllocateLike(y);
    Tensor unclaimed = dy.Read(ctx, y.format());
    for (int turn = 0; turn < bottom.size(); ++turn) {
      const int i = turn < 2 ? 1 - turn : turn;
      const Tensor dx =
          propagate_down[i] ? bottom[i].diff().Write(ctx, y.format()) : ctx.AllocateLike(y);
      ops::ClaimGradient(ctx, saved(i), y, unclaimed, dx, rest);
      unclaimed = rest;
    }
  }

  ops::Combination how_;
  std::vector<double> weights_;
};

CAFFE_REGISTER_LAYER(Eltwise, EltwiseLayer);

}  // namespace
}  // namespace caffe
