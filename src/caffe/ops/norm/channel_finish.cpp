#include "caffe/ops/norm/channel_finish.hpp"

#include <algorithm>

#include "caffe/ops/norm/channel_norm_backends.hpp"

namespace caffe::ops {
namespace {

constexpr std::string_view kChannelFinishFile = "ops/norm/channel_finish.cl";
constexpr Kernel<Index, StatisticsStep> kStatisticsStep{kChannelFinishFile, "statistics_step"};
constexpr Kernel<Index, GradientStep, Out> kGradientStep{kChannelFinishFile, "gradient_step"};
constexpr Kernel<Index, In, In, In, Real, In, In, In, Out> kTransformFromRunning{
    kChannelFinishFile, "transform_from_running"};

Specialization FinishSpecialization(const Context& ctx, DataType type) {
  Specialization specialization(type);
  specialization.Define("GROUP", StreamingGroupSize(ctx.device_info()));
  return specialization;
}

Grid FinishGrid(const Context& ctx, Index channels) {
  constexpr Index kStrip = 8;  // As narrow_strip has it.
  return Grid::Groups(CeilDiv(channels, kStrip), StreamingGroupSize(ctx.device_info()));
}

void BindPartials(const Tensor& partials, Arguments& arguments) {
  In(partials).Bind(arguments);
  arguments.AddIndex(partials ? partials.shape()[0] : 0);
}

}  // namespace

void StatisticsStep::Bind(Arguments& arguments) const {
  BindPartials(moments, arguments);
  In(pivots).Bind(arguments);
  arguments.AddReal(static_cast<double>(channel_size));
  arguments.AddIndex(rule.divides ? 1 : 0);
  arguments.AddReal(rule.variance_epsilon);
  arguments.AddReal(rule.deviation_epsilon);
  for (const In input : {In(rule.affine.gamma), In(rule.affine.offset)}) input.Bind(arguments);
  arguments.AddReal(rule.decay);
  const auto& [mean_sum, variance_sum, weight] = rule.running;
  for (const Out output : {Out(mean_sum), Out(variance_sum), Out(weight), Out(operands)}) {
    output.Bind(arguments);
  }
}

void StatisticsStep::Run(const Context& ctx) const {
  const Index channels = operands.shape()[1];
  ctx.Launch(kStatisticsStep, FinishSpecialization(ctx, operands.type()), FinishGrid(ctx, channels),
             channels, *this);
}

void GradientStep::Bind(Arguments& arguments) const {
  BindPartials(partials, arguments);
  arguments.AddIndex(partials ? partials.shape()[1] : 0);
  arguments.AddReal(static_cast<double>(channel_size));
  for (const In input : {In(transform.scale), In(transform.inverse_std)}) input.Bind(arguments);
  arguments.AddIndex(transform.from_batch ? 1 : 0);
  for (const Destination* sum : {&gradients.gamma, &gradients.beta, &gradients.offset}) {
    Out(sum->tensor).Bind(arguments);
    arguments.AddIndex(*sum && sum->add ? 1 : 0);
  }
}

void GradientStep::Run(const Context& ctx, const Tensor& corrections) const {
  const Index channels = partials.shape()[2];
  ctx.Launch(kGradientStep, FinishSpecialization(ctx, partials.type()), FinishGrid(ctx, channels),
             channels, *this, corrections);
}

std::optional<Index> FinishingTile(const Tensor& tensor) {
  constexpr Index kLargestBytes = Index{20} << 20;
  const ChannelWalk::Extents extents = ChannelWalk::Over(tensor);
  if (tensor.bytes() > kLargestBytes || extents.slabs != 1) return {};
  const Index channels = extents.columns;
  const Index cache_line = 128 / SizeOf(tensor.type());
  if (channels % cache_line == 0 && channels > cache_line) return cache_line;
  return channels % 32 != 0 && channels % 48 == 0 ? 48 : std::min<Index>(channels, 32);
}

bool AreFewParts(const DeviceInfo& device, const Tensor& partials, Index tile) {
  return partials.shape()[0] * tile <= (device.is_gpu ? 16384 : 512);
}

void RunningTransformOnDevice(const Context& ctx, const ChannelAffine& affine, double epsilon,
                              const RunningStatistics& running, const Tensor& operands) {
  const Index channels = operands.shape()[1];
  ctx.Launch(kTransformFromRunning, FinishSpecialization(ctx, operands.type()),
             Grid::Items(channels), channels, running.mean_sum, running.variance_sum,
             running.weight, epsilon, affine.gamma, affine.beta, affine.offset, operands);
}

}  // namespace caffe::ops
