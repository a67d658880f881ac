#include <array>

#include "caffe/core/transfer.hpp"
#include "caffe/layers/loss/loss_layer.hpp"
#include "caffe/ops/embed/embed.hpp"
#include "caffe/ops/map/map.hpp"

namespace caffe {
namespace {

/// loss = sum((x - centres[label])^2) / 2N, for N rows of features. The centres are the parameter.
///
/// Their diff is not the loss's gradient but the step of the layer's paper: for a class of n rows,
/// sum(centre - x) / (n + 1), whatever the loss weight.
class CenterLossLayer final : public LossLayer {
 public:
  explicit CenterLossLayer(LayerBase& owner)
      : LossLayer(owner, Arity::Exactly(2), Arity::Exactly(1)),
        given_(settings().center_loss_param()) {
    if (given_.num_output() == 0)
      throw ConfigError("num_output is 0, but must be the number of classes");
  }

  void SetUp(Blobs bottom, Blobs /*top*/) override {
    DeclareParam({given_.num_output(), RowsOf(bottom)[1]}, given_.center_filler());
  }

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape rows = RowsOf(bottom);
    if (rows[1] != param(0).shape()[1] || rows[0] != bottom[1].count()) {
      throw ConfigError("the features are {} rows of {}, but there are {} labels and centres of {}",
                        rows[0], rows[1], bottom[1].count(), param(0).shape()[1]);
    }
    top[0].Reshape({});
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    const Tensor centres = ctx.Allocate(RowsOf(bottom), ctx.real_type());
    ops::Embed(ctx, LabelsOf(ctx, bottom), param(0).data().Read(ctx), {}, centres);
    ops::SquaredLoss(ctx, {bottom[0].data().Read(ctx), centres},
                     MeanInto(ctx, top[0], 2 * centres.shape()[0]));
    if (ctx.backward_follows) Save(kIntermediate, centres);
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    if (learns(0) && bottom[0].count() > 0) PullCentres(ctx, top, bottom);
    LossLayer::Backward(ctx, top, propagate_down, bottom);
  }

 private:
  Shape RowsOf(Blobs bottom) const {
    const Shape& shape = bottom[0].shape();
    const int axis = shape.CanonicalAxis(given_.axis());
    return {shape.count(0, axis), shape.count(axis)};
  }

  ops::Labels LabelsOf(const Context& ctx, Blobs bottom) const {
    return {bottom[1].data().Read(ctx), given_.num_output()};
  }

  void Differentiate(Context& ctx, const ops::TermWeight& weight, Flags /*propagate_down*/,
                     Blobs bottom) override {
    ops::SquaredLossGradient(ctx, {bottom[0].data().Read(ctx), saved(kIntermediate)}, weight,
                             {bottom[0].diff().Write(ctx), {}});
  }

  /// For each row, one more than the number of rows in its class.
  static Tensor CountClassmates(Context& ctx, const ops::Labels& labels) {
    Tensor each = ctx.Allocate({labels.values.count(), 1}, ctx.real_type());
    const Tensor by_class = ctx.Allocate({labels.classes, 1}, ctx.real_type());
    Fill(ctx, each, 1);
    Fill(ctx, by_class, 1);
    ops::EmbedGradient(ctx, labels, each, by_class);
    ops::Embed(ctx, labels, by_class, {}, each);
    return each;
  }

  void PullCentres(Context& ctx, Blobs top, Blobs bottom) {
    using enum ops::Primitive;
    const ops::Labels labels = LabelsOf(ctx, bottom);
    const Tensor centres = saved(kIntermediate);
    const std::array<ops::MapInput, 4> inputs{
        {{ops::Role::kElements, centres},
         {ops::Role::kElements, bottom[0].data().Read(ctx).Reshaped(centres.shape())},
         {ops::Role::kChannels, CountClassmates(ctx, labels)},
         {ops::Role::kChannels, top[0].diff().Read(ctx)}}};
    ops::Formula formula;
    const int centre = formula.Input(0);
    const int distance = formula.Apply(kSubtract, centre, formula.Input(1));
    const int pull = formula.Apply(kDivide, distance, formula.Input(2));
    // The top's diff is the loss weight times fp16's loss scale, which every diff must carry.
    const double weight = owner().loss_weight(0);
    const int top_diff = formula.Input(3);
    const int scale = formula.Apply(kDivide, top_diff, formula.Constant(weight != 0 ? weight : 1));
    ops::MapOutput steps{ops::Role::kElements, formula.Apply(kMultiply, pull, scale),
                         ctx.AllocateLike(centres)};
    ops::Map(ctx, {centres.shape(), centres.format(), {0, 1}}, formula, inputs, {&steps, 1});
    ops::EmbedGradient(ctx, labels, steps.tensor, param(0).diff().Modify(ctx));
  }

  const CenterLossParameter& given_;
};

CAFFE_REGISTER_LAYER(CenterLoss, CenterLossLayer);

}  // namespace
}  // namespace caffe
