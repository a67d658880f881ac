#include <optional>
#include <utility>

#include "caffe/layers/builtin_layer.hpp"
#include "caffe/layers/vision/planes.hpp"
#include "caffe/layers/vision/pooling_windows.hpp"
#include "caffe/ops/norm/lrn.hpp"

namespace caffe {
namespace {

/// y = x * (k + alpha / n * the sum of x^2 over n neighbours)^-beta. The neighbours are
/// `local_size` channels, or within a channel a square of that side, in which case k is 1.
/// `fuse_type` appends a MAX pooling.
class LRNLayer final : public BuiltinLayer {
 public:
  explicit LRNLayer(LayerBase& owner)
      : BuiltinLayer(owner, {.backward_reads_tops = false, .honours_layouts = true}) {
    const LRNParameter& given = settings().lrn_param();
    if (given.local_size() % 2 == 0) {
      throw ConfigError("lrn_param.local_size is {}, but a window needs a centre: make it odd",
                        given.local_size());
    }
    const bool across = given.norm_region() == LRNParameter::ACROSS_CHANNELS;
    const double side = given.local_size();
    response_ = {.across_channels = across,
                 .radius = given.local_size() / 2,
                 .bias = across ? given.k() : 1,
                 .factor = given.alpha() / (across ? side : side * side),
                 .power = given.beta()};
  }

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape& shape = bottom[0].shape();
    RequirePlanes(shape);
    const LRNParameter& given = settings().lrn_param();
    if (given.fuse_type() == LRNParameter::FUSED_POOL_MAX) {
      const PoolingParameter& windows = given.pooling_param();
      if (windows.pool() != PoolingParameter::MAX || shape.CanonicalAxis(windows.axis()) != 1) {
        throw ConfigError("fuse_type takes only MAX pooling with axis: 1. Use a Pooling layer");
      }
      pooling_ = PoolProblemFor(windows, phase(), shape);
    }
    top[0].Reshape(pooling_ ? PooledShape(*pooling_, shape) : shape);
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    format_ = ChannelsLast(bottom[0].data().format(ctx).type);
    const Tensor x = bottom[0].data().Read(ctx, format_);
    const Tensor y = top[0].data().Write(ctx, format_);
    if (!pooling_) return ops::NormalizeLocally(ctx, response_, x, y);

    const Tensor normalized = ctx.AllocateLike(x);
    ops::NormalizeLocally(ctx, response_, x, normalized);
    Tensor record;
    ops::Pool(ctx, *pooling_, normalized, y, {.record = ctx.backward_follows ? &record : nullptr});
    if (ctx.backward_follows) Save(0, record);
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    if (!propagate_down[0]) return;
    const Tensor x = bottom[0].data().Read(ctx, format_);
    Tensor dy = top[0].diff().Read(ctx, format_);
    if (pooling_) {
      const Tensor pooled = std::exchange(dy, ctx.AllocateLike(x));
      ops::PoolGradient(ctx, *pooling_, saved(0), pooled, {dy});
    }
    ops::NormalizeLocallyGradient(ctx, response_, x, dy, bottom[0].diff().Write(ctx, format_));
  }

 private:
  ops::LocalResponse response_;
  std::optional<ops::PoolProblem> pooling_;
  Format format_{};
};

CAFFE_REGISTER_LAYER(LRN, LRNLayer);

}  // namespace
}  // namespace caffe
