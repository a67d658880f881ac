#include "caffe/layers/loss/loss_layer.hpp"

namespace caffe {
namespace {

/// loss = sum(y * d^2 + (1 - y) * max(margin - d, 0)^2) / 2N, for N pairs at distances d, where the
/// third bottom y marks the similar ones. `legacy_version` has max(margin - d^2, 0) instead.
class ContrastiveLossLayer final : public LossLayer {
 public:
  explicit ContrastiveLossLayer(LayerBase& owner)
      : LossLayer(owner, Arity::Exactly(3), Arity::Exactly(1), /*inputs=*/2) {}

  void Reshape(Blobs bottom, Blobs top) override {
    CheckSamplesMatch(bottom);
    if (bottom[2].count() != bottom[0].shape()[0]) {
      throw ConfigError(
          "there are {} pairs, but the third bottom is {}. Give one value for each pair: 1 if it "
          "is similar, else 0.",
          bottom[0].shape()[0], bottom[2].shape());
    }
    top[0].Reshape({});
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    const Index pairs = bottom[2].count();
    Save(kIntermediate, ctx.Allocate({pairs}, top[0].type()));
    ops::ContrastiveLoss(ctx, Pairs(ctx, bottom), MeanInto(ctx, top[0], 2 * pairs));
  }

 private:
  ops::ContrastedPairs Pairs(const Context& ctx, Blobs bottom) const {
    return {.rows = SamplesOf(bottom[0].shape()),
            .x = ReadPair(ctx, bottom),
            .similar = bottom[2].data().Read(ctx),
            .squared_distances = saved(kIntermediate),
            .margin = settings().contrastive_loss_param().margin(),
            .legacy = settings().contrastive_loss_param().legacy_version()};
  }

  void Differentiate(Context& ctx, const ops::TermWeight& weight, Flags propagate_down,
                     Blobs bottom) override {
    ops::ContrastiveLossGradient(ctx, Pairs(ctx, bottom), weight,
                                 WritePairDiffs(ctx, propagate_down, bottom));
  }
};

CAFFE_REGISTER_LAYER(ContrastiveLoss, ContrastiveLossLayer);

}  // namespace
}  // namespace caffe
