#include "caffe/layers/builtin_layer.hpp"
#include "caffe/layers/norm/normalizing_layer.hpp"
#include "caffe/ops/norm/channel_extents.hpp"

namespace caffe {
namespace {

/// y = (x - mean) / sqrt(variance + eps), for each entry of axis 1. The statistics are the batch's,
/// or with `use_global_stats` (the default in TEST) those gathered from earlier batches.
class BatchNormLayer final : public NormalizingLayer {
 public:
  explicit BatchNormLayer(LayerBase& owner) : NormalizingLayer(owner) {
    const BatchNormParameter& given = settings().batch_norm_param();
    role_ = {.use_global_stats =
                 given.has_use_global_stats() ? given.use_global_stats() : phase() == TEST,
             .epsilon = given.eps(),
             .moving_average_fraction = given.moving_average_fraction()};
  }

  void SetUp(Blobs bottom, Blobs /*top*/) override {
    const Index channels = ops::ChannelExtents(bottom[0].shape()).channels;
    const FillerParameter zeros;
    DeclareParam({channels}, zeros);
    DeclareParam({channels}, zeros);
    DeclareParam({1}, zeros);
  }

  FusionRole role(Blobs /*bottom*/) override {
    return view().is_axis_one() ? FusionRole(role_) : FusionRole();
  }

 private:
  ChannelView ViewOf(const Shape& shape) const override {
    const Index channels = ops::ChannelExtents(shape).channels;
    if (channels != param(0).count()) {
      throw ConfigError("the bottom ({}) has {} channels, but the layer's statistics are for {}",
                        shape, channels, param(0).count());
    }
    return shape.rank() < 2 ? ChannelView(shape, 0, 0) : ChannelView(shape, 1, 2);
  }

  bool uses_batch() const override { return !role_.use_global_stats; }

  ops::ChannelTransform Normalize(Context& ctx, const Tensor& x, const Tensor& y) override {
    if (role_.use_global_stats) {
      ops::ChannelTransform transform = ops::TransformFromRunning(
          ctx, param(0).count(), {}, role_.epsilon,
          {param(0).data().Read(ctx), param(1).data().Read(ctx), param(2).data().Read(ctx)});
      ops::ApplyTransform(ctx, x, transform, {}, {}, y);
      return transform;
    }
    const ops::BatchRule rule{.variance_epsilon = role_.epsilon,
                              .running = {param(0).data().Modify(ctx), param(1).data().Modify(ctx),
                                          param(2).data().Modify(ctx)},
                              .decay = role_.moving_average_fraction};
    return ops::NormalizeBatch(ctx, x, {}, rule, {}, {}, y);
  }

  NormalizeRole role_{};
};

CAFFE_REGISTER_LAYER(BatchNorm, BatchNormLayer);

}  // namespace
}  // namespace caffe
