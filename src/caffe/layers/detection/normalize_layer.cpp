#include "caffe/layers/builtin_layer.hpp"
#include "caffe/layers/fill.hpp"
#include "caffe/layers/norm/channel_view.hpp"
#include "caffe/ops/norm/unit_length.hpp"

namespace caffe {
namespace {

/// y = scale * x / sqrt(sum(x^2) + eps), where the sum is over a sample, or else over the channels
/// of a pixel. The scale is learned: one for all channels, or one for each.
class NormalizeLayer final : public BuiltinLayer {
 public:
  explicit NormalizeLayer(LayerBase& owner)
      : BuiltinLayer(owner, {.allows_in_place = true,
                             .backward_reads_bottoms = false,
                             .backward_reads_tops = false,
                             .runs_on_fast_host = true}),
        given_(settings().norm_param()) {}

  void SetUp(Blobs bottom, Blobs /*top*/) override {
    DeclareParam(ScaleShapeFor(bottom[0].shape()),
                 given_.has_scale_filler() ? given_.scale_filler() : FillerOfConstant(1));
  }

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape& shape = bottom[0].shape();
    if (ScaleShapeFor(shape) != param(0).shape()) {
      throw ConfigError("the bottom ({}) has {} channels, but there are scales for {}", shape,
                        shape[1], param(0).count());
    }
    view_ = ChannelView(shape, 1, given_.channel_shared() ? 1 : 2);
    top[0].Reshape(shape);
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    const Tensor x = bottom[0].data().Read(ctx, ChannelsLast(bottom[0].data().format(ctx).type));
    const ops::Fibers fibers = FibersOf(x);
    const Tensor unit = ctx.AllocateLike(x);
    const Tensor factors = ctx.Allocate({fibers.count()}, ctx.real_type());
    ops::ScaleToUnitLength(ctx, fibers, given_.eps(), x, unit, factors);
    ops::ApplyTransform(ctx, view_(unit), Scaling(ctx), {}, {},
                        view_(top[0].data().Write(ctx, x.format())));
    if (!ctx.backward_follows) return;
    Save(kUnit, unit);
    Save(kFactors, factors);
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    const Tensor& unit = saved(kUnit);
    const Tensor dy = top[0].diff().Read(ctx, unit.format());
    const Tensor unit_gradient = propagate_down[0] ? ctx.AllocateLike(unit) : Tensor();
    ops::TransformGradients gradients{.x = {view_(unit_gradient)}};
    if (learns(0)) gradients.gamma = param(0).diff().Accumulate(ctx);
    ops::ApplyTransformGradient(ctx, view_(unit), Scaling(ctx), {}, {}, view_(dy), gradients);
    if (!propagate_down[0]) return;
    ops::UnitLengthGradient(ctx, FibersOf(unit), unit, saved(kFactors), unit_gradient,
                            bottom[0].diff().Write(ctx, unit.format()));
  }

 private:
  enum Slot { kUnit, kFactors };

  Shape ScaleShapeFor(const Shape& bottom) const {
    if (bottom.rank() < 2) {
      throw ConfigError("the bottom is {}, but needs axes of samples and channels", bottom);
    }
    return given_.channel_shared() ? Shape() : Shape{bottom[1]};
  }

  ops::Fibers FibersOf(const Tensor& x) const {
    const Shape& shape = x.shape();
    if (given_.across_spatial()) return ops::Fibers::Rows(shape);
    if (x.layout() == Layout::kRowMajor) return ops::Fibers::Along(shape, 1);
    return {shape[0] * shape.count(2), shape[1], 1};
  }

  ops::ChannelTransform Scaling(const Context& ctx) const {
    return view_.Affine(param(0).data().Read(ctx), {});
  }

  const NormalizeParameter& given_;
  ChannelView view_;
};

CAFFE_REGISTER_LAYER(Normalize, NormalizeLayer);

}  // namespace
}  // namespace caffe
