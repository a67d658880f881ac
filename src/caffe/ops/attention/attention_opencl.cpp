#include <algorithm>
#include <array>
#include <cstdint>

#include "caffe/ops/attention/launch.hpp"

namespace caffe::ops {
namespace {

constexpr Index kAttentionTile = 32;
constexpr Index kAttentionItems = 64;

/// `steps_t` and `sizes_t` in sizes.clh.
struct DeviceHeadSteps {
  std::int32_t entry, position, head;
};
struct AttentionSizes {
  std::int32_t heads, queries, keys, width, value_width, is_causal, tiles, strips;
  std::array<std::int32_t, 4> mask_steps;
  DeviceHeadSteps q, k, v, y, dq, dk, dv;
};

constexpr std::string_view kAttentionFile = "ops/attention/attention.cl";
constexpr Kernel<AttentionLaunch, Out, Out> kAttend{kAttentionFile, "attend"};
constexpr Kernel<AttentionLaunch, In, In, Out, In, Out, Out> kQueryGradient{kAttentionFile,
                                                                            "query_gradient"};
constexpr Kernel<AttentionLaunch, In, In, In, Out, Out> kKeyValueGradient{kAttentionFile,
                                                                          "key_value_gradient"};

Index StripOf(const AttentionCall& call) {
  return std::max(call.width(), call.value_width()) > 32 ? 64 : 32;
}

Specialization SpecializeTiles(const AttentionCall& call) {
  return Specialization(call.q.type()).Define("STRIP", StripOf(call));
}

AttentionLaunch LaunchOfTiles(const AttentionCall& call, Index length, Index result_width,
                              const OperandSteps& gradient_steps = {}) {
  return {call, CeilDiv(length, kAttentionTile), CeilDiv(result_width, StripOf(call)),
          gradient_steps};
}

}  // namespace

void AttentionLaunch::Bind(Arguments& arguments) const {
  const auto narrow = [](Index value) { return static_cast<std::int32_t>(value); };
  const auto narrow_steps = [&](const HeadSteps& steps) {
    return DeviceHeadSteps{narrow(steps.entry), narrow(steps.position), narrow(steps.head)};
  };
  AttentionSizes sizes{.heads = narrow(call.heads()),
                       .queries = narrow(call.queries()),
                       .keys = narrow(call.keys()),
                       .width = narrow(call.width()),
                       .value_width = narrow(call.value_width()),
                       .is_causal = call.is_causal ? 1 : 0,
                       .tiles = narrow(tiles),
                       .strips = narrow(strips),
                       .q = narrow_steps(call.steps[0]),
                       .k = narrow_steps(call.steps[1]),
                       .v = narrow_steps(call.steps[2]),
                       .y = narrow_steps(HeadSteps::Dense(call.result_shape())),
                       .dq = narrow_steps(gradient_steps[0]),
                       .dk = narrow_steps(gradient_steps[1]),
                       .dv = narrow_steps(gradient_steps[2])};
  for (int axis = 0; axis < 4; ++axis) sizes.mask_steps[axis] = narrow(call.mask_step(axis));
  arguments.AddPlain(sizes);
  arguments.AddReal(call.scale);
  for (const In operand : {In(call.q), In(call.k), In(call.v), In(call.mask)}) {
    operand.Bind(arguments);
  }
}

void AttendByTiles(const Context& ctx, const AttentionCall& call, const Tensor& y) {
  const AttentionLaunch launch = LaunchOfTiles(call, call.queries(), call.value_width());
  ctx.Launch(kAttend, SpecializeTiles(call), launch.GridOf(kAttentionItems), launch,
             call.normalizers, y);
}

void AttendGradientByTiles(const Context& ctx, const AttentionCall& call,
                           const AttentionGradients& gradients) {
  const Specialization specialization = SpecializeTiles(call);
  const Tensor deltas = ctx.Allocate(call.q.shape().Axes(0, 3), call.normalizers.type());
  const AttentionLaunch by_query =
      LaunchOfTiles(call, call.queries(), call.width(), gradients.steps);
  ctx.Launch(kQueryGradient, specialization, by_query.GridOf(kAttentionItems), by_query,
             call.normalizers, gradients.dy, deltas, gradients.y, gradients.dq, gradients.dscores);
  const AttentionLaunch by_key =
      LaunchOfTiles(call, call.keys(), std::max(call.width(), call.value_width()), gradients.steps);
  ctx.Launch(kKeyValueGradient, specialization, by_key.GridOf(kAttentionItems), by_key,
             call.normalizers, gradients.dy, deltas, gradients.dk, gradients.dv);
}

}  // namespace caffe::ops
