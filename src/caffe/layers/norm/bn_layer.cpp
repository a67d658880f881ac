#include "caffe/core/transfer.hpp"
#include "caffe/layers/builtin_layer.hpp"
#include "caffe/layers/fill.hpp"
#include "caffe/ops/norm/channel_norm.hpp"

namespace caffe {
namespace {

/// Whether the layer is PSPNet's BN, and not SegNet's.
bool KeepsMovingAverages(const LayerParameter& layer) {
  const BNParameter& given = layer.bn_param();
  const bool is_pspnet = given.has_slope_filler() || given.has_bias_filler() ||
                         given.has_momentum() || given.has_eps() || given.has_frozen() ||
                         given.has_engine() || layer.blobs_size() == 4 || layer.param_size() > 2;
  const bool is_segnet = given.has_scale_filler() || given.has_shift_filler() ||
                         given.has_bn_mode() || layer.blobs_size() == 2 || layer.top_size() > 1;
  if (is_pspnet == is_segnet) {
    throw ConfigError(
        "is ambiguous: two forks have a layer BN, and this one has the marks of {}. PSPNet's has "
        "four parameters and slope_filler, bias_filler, momentum, eps or frozen. SegNet's has two "
        "and scale_filler, shift_filler or bn_mode. Give bn_param the fields of one",
        is_pspnet ? "both" : "neither");
  }
  return is_pspnet;
}

LayerTraits BNTraits(const LayerParameter& layer) {
  const bool shows_statistics =
      !KeepsMovingAverages(layer) && layer.bn_param().bn_mode() == BNParameter::LEARN;
  return {.tops = {1, shows_statistics ? 3 : 1},
          .allows_in_place = true,
          .backward_reads_bottoms = false,
          .backward_reads_tops = false,
          .first_param_without_gradient = layer.bn_param().frozen() ? 0 : 2};
}

/// y = factor * (x - mean) / sqrt(variance + eps) + offset for each channel, as two forks have it.
///
/// PSPNet's keeps moving averages of the statistics as parameters 2 and 3, and uses them in TEST or
/// if `frozen`. SegNet's keeps none: it uses the batch's, which further tops can show, or with
/// `bn_mode: INFERENCE` does not normalise at all.
class BNLayer final : public BuiltinLayer {
 public:
  explicit BNLayer(LayerBase& owner)
      : BuiltinLayer(owner, BNTraits(owner.layer_param())),
        given_(settings().bn_param()),
        keeps_averages_(KeepsMovingAverages(settings())) {
    constexpr double kSegNetEpsilon = 1e-9;
    role_ = {.use_global_stats = keeps_averages_ ? given_.frozen() || phase() == TEST
                                                 : given_.bn_mode() == BNParameter::INFERENCE,
             .epsilon = keeps_averages_ ? given_.eps() : kSegNetEpsilon,
             .moving_average_fraction = keeps_averages_ ? given_.momentum() : 0,
             .scales = true};
  }

  void SetUp(Blobs bottom, Blobs /*top*/) override {
    const Shape shape = ParamShape(bottom[0].shape());
    const FillerParameter zeros;
    const FillerParameter ones = FillerOfConstant(1);
    if (!keeps_averages_) {
      DeclareParam(shape, given_.has_scale_filler() ? given_.scale_filler() : ones);
      DeclareParam(shape, given_.shift_filler());
      return;
    }
    DeclareParam(shape, given_.has_slope_filler() ? given_.slope_filler() : ones);
    DeclareParam(shape, given_.bias_filler());
    DeclareParam(shape, zeros);
    DeclareParam(shape, given_.frozen() ? ones : zeros);
  }

  void Reshape(Blobs bottom, Blobs top) override {
    const Shape& shape = bottom[0].shape();
    if (ParamShape(shape) != param(0).shape()) {
      throw ConfigError("the bottom ({}) has {} channels, but the layer's parameters are for {}",
                        shape, shape[1], param(0).count());
    }
    for (int i = 0; i < top.size(); ++i) top[i].Reshape(i == 0 ? shape : param(0).shape());
  }

  void Forward(Context& ctx, Blobs bottom, Blobs top) override {
    const Array& input = bottom[0].data();
    format_ = ChannelsLast(input.format(ctx).type);
    const bool keeps_input = ctx.backward_follows && !given_.frozen();
    const Tensor x = keeps_input ? input.Snapshot(ctx, format_) : input.Read(ctx, format_);
    const ops::ChannelTransform transform = Normalize(ctx, x, top);
    if (!ctx.backward_follows) return;
    Save(kInput, keeps_input ? x : Tensor());
    Save(kScale, transform.scale);
    Save(kMean, transform.mean);
    Save(kInverseStd, transform.inverse_std);
  }

  void Backward(Context& ctx, Blobs top, Flags propagate_down, Blobs bottom) override {
    const ops::ChannelTransform transform{.scale = saved(kScale),
                                          .mean = saved(kMean),
                                          .inverse_std = saved(kInverseStd),
                                          .from_batch = !role_.use_global_stats};
    const Tensor dy = top[0].diff().Read(ctx, format_);
    ops::TransformGradients gradients;
    if (propagate_down[0]) gradients.x = {bottom[0].diff().Write(ctx, format_)};
    if (!given_.frozen() && learns(0)) gradients.gamma = param(0).diff().Accumulate(ctx);
    if (!given_.frozen() && learns(1)) gradients.beta = param(1).diff().Accumulate(ctx);
    ops::ApplyTransformGradient(ctx, saved(kInput), transform, {}, {}, dy, gradients);
  }

  FusionRole role(Blobs /*bottom*/) override {
    return settings().top_size() == 1 ? FusionRole(role_) : FusionRole();
  }

 private:
  enum Slot { kInput, kScale, kMean, kInverseStd };

  static Shape ParamShape(const Shape& bottom) {
    if (bottom.rank() < 2) throw ConfigError("the bottom ({}) has no axis of channels", bottom);
    return {1, bottom[1], 1, 1};
  }

  /// Writes the tops, and returns the transform that gave the first.
  ops::ChannelTransform Normalize(Context& ctx, const Tensor& x, Blobs top) const {
    const ops::ChannelAffine affine{param(0).data().Read(ctx), param(1).data().Read(ctx)};
    const Tensor y = top[0].data().Write(ctx, format_);
    if (!role_.use_global_stats) {
      const ops::BatchRule rule{.affine = affine,
                                .variance_epsilon = role_.epsilon,
                                .running = AveragesToMove(ctx, top),
                                .decay = role_.moving_average_fraction};
      return ops::NormalizeBatch(ctx, x, {}, rule, {}, {}, y);
    }
    ops::RunningStatistics averages;
    if (keeps_averages_) averages = {param(2).data().Read(ctx), param(3).data().Read(ctx)};
    ops::ChannelTransform transform =
        ops::TransformFromRunning(ctx, param(0).count(), affine, role_.epsilon, averages);
    ops::ApplyTransform(ctx, x, transform, {}, {}, y);
    return transform;
  }

  /// SegNet's further tops are moving averages that keep nothing of the past.
  ops::RunningStatistics AveragesToMove(const Context& ctx, Blobs top) const {
    if (keeps_averages_) return {param(2).data().Modify(ctx), param(3).data().Modify(ctx)};
    if (top.size() == 1) return {};
    const Tensor mean = top[1].data().Write(ctx);
    const Tensor variance = top.size() == 3 ? top[2].data().Write(ctx) : ctx.AllocateLike(mean);
    Fill(ctx, mean, 0);
    Fill(ctx, variance, 0);
    return {mean, variance};
  }

  const BNParameter& given_;
  bool keeps_averages_;
  NormalizeRole role_{};
  Format format_{};
};

CAFFE_REGISTER_LAYER(BN, BNLayer);

}  // namespace
}  // namespace caffe
