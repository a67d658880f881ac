#include "caffe/layers/builtin_layer.hpp"
#include "caffe/layers/fill.hpp"
#include "caffe/layers/norm/broadcast.hpp"

namespace caffe {
namespace {

/// y = x * factors + offsets, both broadcast from `axis` on. The factors are the second bottom if
/// there is one, and otherwise the first parameter; with `bias_term`, the offsets are the last.
class ScaleLayer final : public BuiltinLayer {
 public:
  explicit ScaleLayer(LayerBase& owner)
      : BuiltinLayer(owner, {.bottoms = {1, 2},
                             .allows_in_place = true,
                             .backward_reads_bottoms = owner.layer_param().bottom_size() != 1,
                             .backward_reads_tops = false,
                             .runs_on_fast_host = true}),
        given_(settings().scale_param()) {}

  void SetUp(Blobs bottom, Blobs /*top*/) override {
    if (bottom.size() == 1) {
      DeclareParam(BroadcastOperandShape(bottom[0].shape(), given_.axis(), given_.num_axes()),
                   given_.has_filler() ? given_.filler() : FillerOfConstant(1));
    }
    if (given_.bias_term()) DeclareParam(factors(bottom).shape(), given_.bias_filler());
  }

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape& shape = factors(bottom).shape();
    view_ = BroadcastView(bottom[0].shape(), given_.axis(), shape);
    if (given_.bias_term() && offsets().count() != shape.count()) {
      throw ConfigError("the second bottom is now {}, but the bias was made for {}", shape,
                        offsets().shape());
    }
    top[0].Reshape(bottom[0].shape());
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    format_ = view_.FormatFor(ctx, bottom[0].data());
    const Tensor x = view_.Read(ctx, bottom[0].data(), format_, ctx.backward_follows);
    if (ctx.backward_follows) Save(0, x);
    const ops::ChannelTransform transform =
        view_.Affine(factors(bottom).data().Read(ctx),
                     given_.bias_term() ? offsets().data().Read(ctx) : Tensor());
    ops::ApplyTransform(ctx, x, transform, {}, {}, view_(top[0].data().Write(ctx, format_)));
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    const ops::ChannelTransform transform = view_.Affine(factors(bottom).data().Read(ctx), {});
    const Tensor dy = view_(top[0].diff().Read(ctx, format_));
    ops::TransformGradients gradients;
    if (propagate_down[0]) gradients.x = {view_(bottom[0].diff().Write(ctx, format_))};
    if (bottom.size() == 1 && learns(0)) gradients.gamma = param(0).diff().Accumulate(ctx);
    if (bottom.size() == 2 && propagate_down[1]) gradients.gamma = {bottom[1].diff().Write(ctx)};
    if (given_.bias_term() && learns(num_params() - 1)) {
      gradients.beta = offsets().diff().Accumulate(ctx);
    }
    ops::ApplyTransformGradient(ctx, saved(0), transform, {}, {}, dy, gradients);
  }

  FusionRole role(Blobs bottom) override {
    return bottom.size() == 1 && view_.is_axis_one() ? FusionRole(ChannelScaleRole{})
                                                     : FusionRole();
  }

 private:
  Variable& factors(Blobs bottom) const { return bottom.size() == 2 ? bottom[1] : param(0); }
  Variable& offsets() const { return param(num_params() - 1); }

  const ScaleParameter& given_;
  ChannelView view_;
  Format format_{};
};

CAFFE_REGISTER_LAYER(Scale, ScaleLayer);

}  // namespace
}  // namespace caffe
