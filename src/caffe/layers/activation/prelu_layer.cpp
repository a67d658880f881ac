#include "caffe/layers/builtin_layer.hpp"
#include "caffe/layers/fill.hpp"
#include "caffe/layers/norm/channel_view.hpp"
#include "caffe/ops/norm/prelu.hpp"

namespace caffe {
namespace {

/// y = x > 0 ? x : slope * x, with a learned slope for each entry of axis 1 or, with
/// `channel_shared`, one for all.
class PReLULayer final : public BuiltinLayer {
 public:
  explicit PReLULayer(LayerBase& owner)
      : BuiltinLayer(owner, {.allows_in_place = true,
                             .backward_reads_bottoms = false,
                             .backward_reads_tops = false,
                             .runs_on_fast_host = true}),
        given_(settings().prelu_param()) {}

  void SetUp(Blobs bottom, Blobs /*top*/) override {
    DeclareParam(SlopesShape(bottom[0].shape()),
                 given_.has_filler() ? given_.filler() : FillerOfConstant(0.25F));
  }

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape& shape = bottom[0].shape();
    if (SlopesShape(shape).count() != param(0).count()) {
      throw ConfigError("the bottom ({}) has {} channels, but the layer has slopes for {}", shape,
                        shape[1], param(0).count());
    }
    view_ = ChannelView(shape, 1, given_.channel_shared() ? 1 : 2);
    top[0].Reshape(shape);
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    format_ = view_.FormatFor(ctx, bottom[0].data());
    const Tensor x = view_.Read(ctx, bottom[0].data(), format_, ctx.backward_follows);
    if (ctx.backward_follows) Save(0, x);
    ops::ParametricRectify(ctx, x, param(0).data().Read(ctx),
                           view_(top[0].data().Write(ctx, format_)));
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    const Tensor dy = view_(top[0].diff().Read(ctx, format_));
    const Tensor dx = propagate_down[0] ? view_(bottom[0].diff().Write(ctx, format_)) : Tensor();
    ops::ParametricRectifyGradient(ctx, saved(0), param(0).data().Read(ctx), dy, dx,
                                   learns(0) ? param(0).diff().Accumulate(ctx) : Destination{});
  }

 private:
  Shape SlopesShape(const Shape& bottom) const {
    if (bottom.rank() < 2) {
      throw ConfigError("the bottom ({}) must have at least 2 axes: batch and channels", bottom);
    }
    return given_.channel_shared() ? Shape() : bottom.Axes(1, 2);
  }

  const PReLUParameter& given_;
  ChannelView view_;
  Format format_{};
};

CAFFE_REGISTER_LAYER(PReLU, PReLULayer);

}  // namespace
}  // namespace caffe
