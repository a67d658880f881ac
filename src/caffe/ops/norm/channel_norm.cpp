#include "caffe/ops/norm/channel_norm.hpp"

#include <cmath>

#include "caffe/base/error.hpp"
#include "caffe/core/transfer.hpp"
#include "caffe/ops/norm/channel_extents.hpp"
#include "caffe/ops/norm/channel_norm_backends.hpp"

namespace caffe::ops {
namespace {

Tensor OperandRow(const Tensor& operands, Index row) {
  return operands.Slice(row, 1).Reshaped({operands.shape()[1]});
}

ChannelTransform BatchTransform(const Context& ctx, const Tensor& x, const Tensor& moments,
                                const BatchRule& rule, bool divides) {
  const Index channels = ChannelExtents(x.shape()).channels;
  const Tensor operands = ctx.Allocate({3, channels}, RealTypeOf(x.type()));
  ChannelTransform result{.scale = OperandRow(operands, 0),
                          .shift = rule.affine.beta,
                          .mean = OperandRow(operands, 1),
                          .inverse_std = divides ? OperandRow(operands, 2) : Tensor(),
                          .from_batch = true};
  if (x.count() == 0) return result;
  if (ctx.on_host()) {
    BatchStatisticsOnHost(x, rule, result);
  } else {
    BatchStatisticsOnDevice(ctx, x, moments, rule, result);
  }
  return result;
}

}  // namespace

ChannelTransform TransformFromBatch(Context& ctx, const Tensor& x, const Tensor& moments,
                                    const ChannelAffine& affine, double epsilon,
                                    const RunningStatistics& running, double decay) {
  const BatchRule rule{
      .affine = affine, .variance_epsilon = epsilon, .running = running, .decay = decay};
  return BatchTransform(ctx, x, moments, rule, /*divides=*/true);
}

ChannelTransform TransformToStandardize(Context& ctx, const Tensor& x,
                                        std::optional<double> epsilon) {
  return BatchTransform(ctx, x, {}, {.deviation_epsilon = epsilon.value_or(0)},
                        epsilon.has_value());
}

ChannelTransform TransformFromRunning(Context& ctx, Index channels, const ChannelAffine& affine,
                                      double epsilon, const RunningStatistics& running) {
  if (!running.weight && !affine.offset) return {.scale = affine.gamma, .shift = affine.beta};
  const Tensor operands = ctx.Allocate({4, channels}, ctx.real_type());
  if (ctx.on_host()) {
    RunningTransformOnHost(affine, epsilon, running, operands);
  } else {
    RunningTransformOnDevice(ctx, affine, epsilon, running, operands);
  }
  return {.scale = OperandRow(operands, 0),
          .shift = OperandRow(operands, 1),
          .mean = OperandRow(operands, 2),
          .inverse_std = OperandRow(operands, 3)};
}

void ApplyTransform(Context& ctx, const Tensor& x, const ChannelTransform& transform,
                    const Tensor& residual, Rectifier rectifier, const Tensor& y, Tensor* gate) {
  if (gate != nullptr && rectifier.negative_slope != 0 && std::isfinite(rectifier.ceiling)) {
    throw ConfigError("a gate cannot record a rectifier with both a slope ({}) and a ceiling ({})",
                      rectifier.negative_slope, rectifier.ceiling);
  }
  if (x.count() == 0) {
    if (gate != nullptr) *gate = ctx.Allocate({0}, DataType::kUint8);
  } else if (ctx.on_host()) {
    TransformOnHost(ctx, x, transform, residual, rectifier, y, gate);
  } else {
    TransformOnDevice(ctx, x, transform, residual, rectifier, y, gate);
  }
}

void ApplyTransformGradient(Context& ctx, const Tensor& x, const ChannelTransform& transform,
                            Rectifier rectifier, const Tensor& gate, const Tensor& dy,
                            const TransformGradients& gradients) {
  const TransformGradientCall call{x, transform, rectifier, gate, dy, gradients};
  if (dy.count() == 0) {
    for (const Destination* sum : {&gradients.gamma, &gradients.beta, &gradients.offset}) {
      if (*sum && !sum->add) Fill(ctx, sum->tensor, 0);
    }
  } else if (ctx.on_host()) {
    TransformGradientOnHost(call);
  } else {
    TransformGradientOnDevice(ctx, call);
  }
}

void RectifiedBiasGradient(Context& ctx, const Tensor& y, Rectifier rectifier, const Tensor& dy,
                           const Tensor& dx, const Destination& dbias) {
  // A rectifier's output lies on the same side of zero, and of the ceiling, as its input.
  ApplyTransformGradient(ctx, y, {}, rectifier, {}, dy, {.x = {dx}, .beta = dbias});
}

}  // namespace caffe::ops
