#include <algorithm>
#include <bit>

#include "caffe/ops/norm/channel_extents.hpp"
#include "caffe/ops/norm/channel_finish.hpp"
#include "caffe/ops/norm/channel_norm_backends.hpp"

namespace caffe::ops {
namespace {

constexpr Kernel<ChannelWalk, In, Out, Out> kChannelMoments{"ops/norm/channel_moments.cl",
                                                            "channel_moments"};
constexpr Kernel<ChannelWalk, In, In, Gapped, Out, Epilogue, StatisticsStep> kChannelTransform{
    "ops/norm/channel_transform.cl", "channel_transform"};
constexpr Kernel<ChannelWalk, Gapped, Gapped, In, Index, Real, Real, In, In, In, Out, Out, Out,
                 GradientStep>
    kChannelGradient{"ops/norm/channel_gradient.cl", "channel_gradient"};

/// Groups that begin by adding up sums must be few: no more than can run at once.
constexpr Index kGroupsThatFinish = 2;

/// What one launch of channel_gradient does.
struct GradientPass {
  Index sums = 0;
  bool elements = false;  ///< dx and dresidual, where they are wanted.
  std::optional<Index> tile;
  /// The second of two passes has what a GradientStep left, or else the sums to take that step
  /// with.
  Tensor corrections;
  Tensor partials;
};

/// The GATE_ constants of channel_gradient.cl.
Index GateMode(const TransformGradientCall& call) {
  if (call.rectifier.is_identity()) return 0;
  return call.gate ? 1 : 2;
}

Index GroupsForPass(const GradientPass& pass) {
  if (pass.partials) return kGroupsThatFinish;
  return pass.sums > 0 ? ChannelWalk::kGroupsForSums : ChannelWalk::kGroupsForElements;
}

/// Returns the sums, as (parts, sums, channels).
Tensor RunGradientPass(const Context& ctx, const TransformGradientCall& call,
                       const GradientPass& pass) {
  const ChannelTransform& transform = call.transform;
  const Destination dx = pass.elements ? call.gradients.x : Destination{};
  const Tensor dresidual = pass.elements ? call.gradients.residual : Tensor();
  const ChannelWalk::Extents extents = ChannelWalk::Over(call.dy, transform.per_sample, pass.tile);
  Index width = VectorWidth(extents.columns, {call.dy, call.x, dx.tensor, dresidual,
                                              transform.scale, transform.shift, transform.mean});
  const Index gate_width = call.gate ? call.dy.count() / call.gate.count() : width;
  width = std::min(width, gate_width);

  const ChannelWalk walk(ctx.device_info(), call.dy.type(), extents, width, GroupsForPass(pass));
  Tensor partials;
  if (pass.sums > 0) {
    partials = ctx.Allocate({walk.parts(), pass.sums, walk.channels()}, RealTypeOf(call.dy.type()));
  }
  Specialization specialization = walk.specialization();
  specialization.Define("GATE", GateMode(call))
      .Define("CENTRED", transform.from_batch ? 1 : 0)
      .Define("FINISHES", pass.partials ? 1 : 0)
      .Define("GAPPED", call.x.is_dense() && call.dy.is_dense() ? 0 : 1)
      .Define("SUMS", pass.sums)
      .Define("DX", (dx ? 1 : 0) + (dx && dx.add ? 1 : 0))
      .Define("DRESIDUAL", dresidual ? 1 : 0);
  ctx.Launch(kChannelGradient, specialization, walk.grid(), walk, call.x, call.dy, call.gate,
             std::countr_zero(static_cast<size_t>(gate_width)), call.rectifier.negative_slope,
             call.rectifier.ceiling, transform.shift, transform.mean, pass.corrections, dx.tensor,
             dresidual, partials,
             GradientStep{pass.partials, extents.rows, transform, call.gradients});
  return partials;
}

/// `partials`, or the same sums in fewer parts where a step's few work-groups would be slower than
/// one more launch.
Tensor WithFewerParts(const Context& ctx, const Tensor& partials) {
  constexpr Index kMostParts = 1024;
  const Shape& shape = partials.shape();
  if (shape[0] <= kMostParts || !ctx.device_info().is_gpu) return partials;
  const Tensor rows = partials.Reshaped({shape[0], shape.count(1)});
  const Tensor fewer = RunGradientPass(ctx, {{}, {}, {}, {}, rows, {}}, {.sums = 1});
  return fewer.Reshaped({fewer.shape()[0], shape[1], shape[2]});
}

/// Fills in the moments of `step`, and their pivots.
void MeasureMoments(const Context& ctx, const Tensor& x, std::optional<Index> tile,
                    StatisticsStep& step) {
  const ChannelWalk::Extents extents = ChannelWalk::Over(x, false, tile);
  const ChannelWalk walk(ctx.device_info(), x.type(), extents, VectorWidth(extents.columns, {x}),
                         ChannelWalk::kGroupsForSums);
  step.pivots = ctx.Allocate({walk.channels()}, step.operands.type());
  step.moments = ctx.Allocate({walk.parts(), 2, walk.channels()}, step.operands.type());
  ctx.Launch(kChannelMoments, walk.specialization(), walk.grid(), walk, x, step.pivots,
             step.moments);
}

/// Given a `tile`, the pass takes `step` first.
void RunTransformPass(const Context& ctx, const TransformCall& call, std::optional<Index> tile,
                      const StatisticsStep& step) {
  const auto& [x, transform, residual, rectifier, y, gate] = call;
  const ChannelWalk::Extents extents = ChannelWalk::Over(x, transform.per_sample, tile);
  const Index width = VectorWidth(
      extents.columns, {x, y, residual, transform.scale, transform.shift, transform.mean});
  const ChannelWalk walk(ctx.device_info(), x.type(), extents, width,
                         tile ? kGroupsThatFinish : ChannelWalk::kGroupsForElements);
  if (gate != nullptr) *gate = ctx.Allocate({x.count() / width}, DataType::kUint8);
  Specialization specialization = walk.specialization();
  specialization.Define("CENTRED", transform.from_batch ? 1 : 0)
      .Define("FINISHES", tile ? 1 : 0)
      .Define("GAPPED", y.is_dense() ? 0 : 1)
      .Define("RESIDUAL", residual ? 1 : 0)
      .Define("GATED", gate != nullptr ? 1 : 0);
  ctx.Launch(kChannelTransform, specialization, walk.grid(), walk, x, transform.mean, y,
             gate != nullptr ? *gate : Tensor(),
             Epilogue{transform.scale, transform.shift, residual, rectifier}, step);
}

}  // namespace

void TransformOnDevice(const Context& ctx, const TransformCall& call) {
  RunTransformPass(ctx, call, {}, {});
}

void NormalizeBatchOnDevice(const Context& ctx, const TransformCall& call, const Tensor& moments,
                            const BatchRule& rule, const Tensor& operands) {
  const std::optional<Index> tile = FinishingTile(call.x);
  StatisticsStep step{.channel_size = ChannelExtents(call.x.shape()).channel_size(),
                      .rule = rule,
                      .operands = operands};
  if (moments) {
    step.moments = WithFewerParts(ctx, moments);
  } else {
    MeasureMoments(ctx, call.x, tile, step);
  }
  if (tile && AreFewParts(ctx.device_info(), step.moments, *tile)) {
    RunTransformPass(ctx, call, tile, step);
  } else {
    step.Run(ctx);
    TransformOnDevice(ctx, call);
  }
}

void TransformGradientOnDevice(const Context& ctx, const TransformGradientCall& call) {
  const ChannelTransform& transform = call.transform;
  const TransformGradients& gradients = call.gradients;
  const ChannelExtents extents(call.dy.shape(), transform.per_sample);
  GradientStep step{{}, extents.channel_size(), transform, gradients};
  if (!transform.from_batch || !gradients.x) {
    Index sums = gradients.beta || gradients.offset ? 1 : 0;
    if (gradients.gamma) sums = 2;
    if (sums == 0 && !gradients.x && !gradients.residual) return;
    step.partials = RunGradientPass(ctx, call, {.sums = sums, .elements = true});
    if (sums > 0) step.Run(ctx);
    return;
  }

  // Through batch statistics each element's gradient depends on the sums, which takes two passes.
  const std::optional<Index> tile = FinishingTile(call.dy);
  step.partials = RunGradientPass(ctx, call, {.sums = 2, .tile = tile});
  if (tile && AreFewParts(ctx.device_info(), step.partials, *tile)) {
    RunGradientPass(ctx, call, {.elements = true, .tile = tile, .partials = step.partials});
  } else {
    const Tensor corrections = ctx.Allocate({2, extents.channels}, step.partials.type());
    step.Run(ctx, corrections);
    RunGradientPass(ctx, call, {.elements = true, .corrections = corrections});
  }
}

}  // namespace caffe::ops
