#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "caffe/ops/attention/launch.hpp"

namespace caffe::ops {
namespace {

constexpr Index kAttentionTile = 32;
constexpr Index kAttentionItems = 64;

constexpr std::string_view kAttentionFile = "ops/attention/attention.cl";
constexpr Kernel<AttentionLaunch, Out, Out> kAttend{kAttentionFile, "attend"};
constexpr Kernel<Index, Index, In, In, Out> kAttentionDeltas{kAttentionFile, "attention_deltas"};
constexpr Kernel<AttentionLaunch, In, In, In, Out, Out> kQueryGradient{kAttentionFile,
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
  std::vector<Index> sizes = {call.heads(),       call.queries(),         call.keys(), call.width(),
                              call.value_width(), call.is_causal ? 1 : 0, tiles,       strips};
  for (int axis = 0; axis < 4; ++axis) sizes.push_back(call.mask_step(axis));
  const HeadSteps of_y = HeadSteps::Dense(call.result_shape());
  for (const auto& [entry, position, head] :
       {call.steps[0], call.steps[1], call.steps[2], of_y, gradient_steps[0], gradient_steps[1],
        gradient_steps[2]}) {
    sizes.insert(sizes.end(), {entry, position, head});
  }
  std::array<std::int32_t, 12 + 7 * 3> packed{};
  std::ranges::copy(sizes, packed.begin());
  arguments.AddPlain(packed);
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
  ctx.Launch(kAttentionDeltas, specialization, Grid::Items(deltas.count()), deltas.count(),
             call.value_width(), gradients.y, gradients.dy, deltas);
  const AttentionLaunch by_query =
      LaunchOfTiles(call, call.queries(), call.width(), gradients.steps);
  ctx.Launch(kQueryGradient, specialization, by_query.GridOf(kAttentionItems), by_query,
             call.normalizers, gradients.dy, deltas, gradients.dq, gradients.dscores);
  const AttentionLaunch by_key =
      LaunchOfTiles(call, call.keys(), std::max(call.width(), call.value_width()), gradients.steps);
  ctx.Launch(kKeyValueGradient, specialization, by_key.GridOf(kAttentionItems), by_key,
             call.normalizers, gradients.dy, deltas, gradients.dk, gradients.dv);
}

}  // namespace caffe::ops
