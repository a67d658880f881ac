#include <algorithm>
#include <bit>

#include "caffe/ops/norm/channel_extents.hpp"
#include "caffe/ops/norm/channel_norm_backends.hpp"
#include "caffe/ops/norm/channel_walk.hpp"

namespace caffe::ops {
namespace {

/// A Destination as a kernel argument: its tensor, then whether to add.
struct SumArgument {
  SumArgument(const Destination& sum) : sum(sum) {}  // NOLINT(google-explicit-constructor)
  void Bind(Arguments& arguments) const {
    Out(sum.tensor).Bind(arguments);
    arguments.AddIndex(sum.add ? 1 : 0);
  }
  const Destination& sum;
};

constexpr Kernel<ChannelWalk, In, Out, Out> kChannelMoments{"ops/norm/channel_moments.cl",
                                                            "channel_moments"};
constexpr Kernel<ChannelWalk, In, In, Out, Out, Epilogue> kChannelTransform{
    "ops/norm/channel_transform.cl", "channel_transform"};
constexpr Kernel<ChannelWalk, In, In, In, Index, Real, Real, In, In, In, In, Out, Out, Out>
    kChannelGradient{"ops/norm/channel_gradient.cl", "channel_gradient"};
constexpr Kernel<Index, Index, In, In, Real, Real, Real, In, In, Real, Out, Out, Out, Out, Out, Out>
    kFinishStatistics{"ops/norm/channel_finish.cl", "finish_statistics"};
constexpr Kernel<Index, In, In, In, Real, In, In, In, Out> kTransformFromRunning{
    "ops/norm/channel_finish.cl", "transform_from_running"};
constexpr Kernel<Index, Index, Index, In, Real, In, In, Index, SumArgument, SumArgument,
                 SumArgument, Out>
    kFinishGradient{"ops/norm/channel_finish.cl", "finish_gradient"};

Specialization FinishSpecialization(const Context& ctx, DataType type) {
  Specialization specialization(type);
  specialization.Define("GROUP", StreamingGroupSize(ctx.device_info()));
  return specialization;
}

Grid FinishGrid(const Context& ctx, Index channels) {
  constexpr Index kStrip = 8;  // STRIP in channel_finish.cl.
  return Grid::Groups(CeilDiv(channels, kStrip), StreamingGroupSize(ctx.device_info()));
}

/// What one launch of channel_gradient produces.
struct GradientPass {
  Index sums = 0;
  bool elements = false;  ///< dx and dresidual, where they are wanted.
  Tensor corrections;
};

/// The GATE_ constants of channel_gradient.cl.
Index GateMode(const TransformGradientCall& call) {
  if (call.rectifier.is_identity()) return 0;
  return call.gate ? 1 : 2;
}

/// Returns the sums, as (parts, sums, channels).
Tensor RunGradientPass(const Context& ctx, const TransformGradientCall& call,
                       const GradientPass& pass) {
  const ChannelTransform& transform = call.transform;
  const Destination dx = pass.elements ? call.gradients.x : Destination{};
  const Tensor dresidual = pass.elements ? call.gradients.residual : Tensor();
  Index width = VectorWidth(
      ChannelWalk::Columns(call.dy, transform.per_sample),
      {call.dy, call.x, dx.tensor, dresidual, transform.scale, transform.shift, transform.mean});
  const Index gate_width = call.gate ? call.dy.count() / call.gate.count() : width;
  width = std::min(width, gate_width);

  const ChannelWalk walk(
      ctx.device_info(), call.dy, transform.per_sample, width,
      pass.sums > 0 ? ChannelWalk::kGroupsForSums : ChannelWalk::kGroupsForElements);
  Tensor partials;
  if (pass.sums > 0) {
    partials = ctx.Allocate({walk.parts(), pass.sums, walk.channels()}, RealTypeOf(call.dy.type()));
  }
  Specialization specialization = walk.specialization();
  specialization.Define("GATE", GateMode(call))
      .Define("CENTRED", transform.from_batch ? 1 : 0)
      .Define("SUMS", pass.sums)
      .Define("DX", (dx ? 1 : 0) + (dx && dx.add ? 1 : 0))
      .Define("DRESIDUAL", dresidual ? 1 : 0);
  ctx.Launch(kChannelGradient, specialization, walk.grid(), walk, call.x, call.dy, call.gate,
             std::countr_zero(static_cast<size_t>(gate_width)), call.rectifier.negative_slope,
             call.rectifier.ceiling, transform.scale, transform.shift, transform.mean,
             pass.corrections, dx.tensor, dresidual, partials);
  return partials;
}

/// `partials`, or the same sums in fewer parts where the finishing step's few work-groups would be
/// slower than one more launch.
Tensor WithFewParts(const Context& ctx, const Tensor& partials) {
  constexpr Index kMostParts = 1024;
  const Shape& shape = partials.shape();
  if (shape[0] <= kMostParts || !ctx.device_info().is_gpu) return partials;
  const Tensor rows = partials.Reshaped({shape[0], shape.count(1)});
  const Tensor fewer = RunGradientPass(ctx, {{}, {}, {}, {}, rows, {}}, {.sums = 1});
  return fewer.Reshaped({fewer.shape()[0], shape[1], shape[2]});
}

void FinishGradient(const Context& ctx, const Tensor& partials, Index channel_size,
                    const ChannelTransform& transform, const TransformGradients& gradients,
                    const Tensor& corrections) {
  const Shape& shape = partials.shape();
  ctx.Launch(kFinishGradient, FinishSpecialization(ctx, partials.type()), FinishGrid(ctx, shape[2]),
             shape[2], shape[0], shape[1], partials, static_cast<double>(channel_size),
             transform.scale, transform.inverse_std, transform.from_batch ? 1 : 0, gradients.gamma,
             gradients.beta, gradients.offset, corrections);
}

Tensor MomentsAboutPivots(const Context& ctx, const Tensor& x, const Tensor& pivots) {
  const Index width = VectorWidth(ChannelWalk::Columns(x, false), {x, pivots});
  const ChannelWalk walk(ctx.device_info(), x, false, width, ChannelWalk::kGroupsForSums);
  Tensor partials = ctx.Allocate({walk.parts(), 2, walk.channels()}, pivots.type());
  ctx.Launch(kChannelMoments, walk.specialization(), walk.grid(), walk, x, pivots, partials);
  return partials;
}

}  // namespace

void BatchStatisticsOnDevice(const Context& ctx, const Tensor& x, const Tensor& moments,
                             const BatchRule& rule, const ChannelTransform& result) {
  const ChannelExtents extents(x.shape());
  const Tensor pivots = moments ? Tensor() : result.mean;
  const Tensor partials = moments ? WithFewParts(ctx, moments) : MomentsAboutPivots(ctx, x, pivots);
  ctx.Launch(kFinishStatistics, FinishSpecialization(ctx, partials.type()),
             FinishGrid(ctx, extents.channels), extents.channels, partials.shape()[0], partials,
             pivots, static_cast<double>(extents.channel_size()), rule.variance_epsilon,
             rule.deviation_epsilon, rule.affine.gamma, rule.affine.offset, rule.decay,
             rule.running.mean_sum, rule.running.variance_sum, rule.running.weight, result.scale,
             result.mean, result.inverse_std);
}

void RunningTransformOnDevice(const Context& ctx, const ChannelAffine& affine, double epsilon,
                              const RunningStatistics& running, const Tensor& operands) {
  const Index channels = operands.shape()[1];
  ctx.Launch(kTransformFromRunning, FinishSpecialization(ctx, operands.type()),
             Grid::Items(channels), channels, running.mean_sum, running.variance_sum,
             running.weight, epsilon, affine.gamma, affine.beta, affine.offset, operands);
}

void TransformOnDevice(const Context& ctx, const Tensor& x, const ChannelTransform& transform,
                       const Tensor& residual, Rectifier rectifier, const Tensor& y, Tensor* gate) {
  const Index width =
      VectorWidth(ChannelWalk::Columns(x, transform.per_sample),
                  {x, y, residual, transform.scale, transform.shift, transform.mean});
  const ChannelWalk walk(ctx.device_info(), x, transform.per_sample, width,
                         ChannelWalk::kGroupsForElements);
  if (gate != nullptr) *gate = ctx.Allocate({x.count() / width}, DataType::kUint8);
  Specialization specialization = walk.specialization();
  specialization.Define("CENTRED", transform.from_batch ? 1 : 0)
      .Define("RESIDUAL", residual ? 1 : 0)
      .Define("GATED", gate != nullptr ? 1 : 0);
  ctx.Launch(kChannelTransform, specialization, walk.grid(), walk, x, transform.mean, y,
             gate != nullptr ? *gate : Tensor(),
             Epilogue{transform.scale, transform.shift, residual, rectifier});
}

void TransformGradientOnDevice(const Context& ctx, const TransformGradientCall& call) {
  const ChannelTransform& transform = call.transform;
  const TransformGradients& gradients = call.gradients;
  // Through batch statistics each element's gradient depends on the sums, which takes two passes.
  const bool two_passes = transform.from_batch && gradients.x;
  Index sums = gradients.beta || gradients.offset ? 1 : 0;
  if (two_passes || gradients.gamma) sums = 2;
  if (sums == 0 && !gradients.x && !gradients.residual) return;

  const Tensor partials = RunGradientPass(ctx, call, {.sums = sums, .elements = !two_passes});
  if (sums == 0) return;
  const ChannelExtents extents(call.dy.shape(), transform.per_sample);
  const Tensor corrections =
      two_passes ? ctx.Allocate({2, extents.channels}, partials.type()) : Tensor();
  FinishGradient(ctx, partials, extents.channel_size(), transform, gradients, corrections);
  if (two_passes) RunGradientPass(ctx, call, {.elements = true, .corrections = corrections});
}

void FinishChannelSums(const Context& ctx, const Tensor& partials, const Destination& sums) {
  FinishGradient(ctx, partials, 1, {}, {.beta = sums}, {});
}

}  // namespace caffe::ops
