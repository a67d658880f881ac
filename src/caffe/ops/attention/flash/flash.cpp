#include "caffe/ops/attention/flash/flash.hpp"

#include <algorithm>

#include "caffe/ops/attention/launch.hpp"

namespace caffe::ops {
namespace {

constexpr Kernel<AttentionLaunch, Out, Out> kFlashAttend{"ops/attention/flash/forward.cl",
                                                         "flash_attend"};
constexpr Kernel<AttentionLaunch, In, In, In, Out, Out, Out> kFlashQueryGradient{
    "ops/attention/flash/queries.cl", "flash_query_gradient"};
constexpr Kernel<AttentionLaunch, In, In, Out, Out> kFlashKeyValueGradient{
    "ops/attention/flash/keys.cl", "flash_key_value_gradient"};

constexpr Index kWidestFlashHead = 128;
constexpr Index kFlashChunk = 8;

bool LiesInChunks(const Tensor& heads, const HeadSteps& steps = {}) {
  const Shape& shape = heads.shape();
  const Index bits = heads.offset() | shape[3] | steps.entry | steps.position | steps.head;
  return bits % kFlashChunk == 0 && shape[3] <= kWidestFlashHead;
}

bool FlashTakes(const Context& ctx, const AttentionCall& call, const Tensor& y) {
  return HasWarpUnit(ctx, y.type()) && LiesInChunks(y) && LiesInChunks(call.q, call.steps[0]) &&
         LiesInChunks(call.k, call.steps[1]) && LiesInChunks(call.v, call.steps[2]);
}

Specialization SpecializeFlash(const FlashAttention& flash, const FlashTiling& tiling,
                               DataType type) {
  return SpecializeForUnit(flash.unit, type)
      .Define("WARPS", tiling.warps)
      .Define("BLOCKS", tiling.blocks)
      .Define("STRIDE", tiling.stride)
      .Define("PART", tiling.part)
      .Define("HEAD", flash.head)
      .Define("MASKED", flash.is_masked ? 1 : 0);
}

std::string VariantOfFlash(const FlashAttention& flash, std::string_view tilings) {
  return fmt::format("heads of {}{}, {}", flash.head, flash.is_masked ? ", masked" : "", tilings);
}

AttentionCall CallOfFlashTrial(const FlashAttention& flash, bool is_causal, WarpTrial& trial) {
  constexpr Index kQueries = 139;
  constexpr Index kKeys = 149;
  const Shape q{2, kQueries, 2, flash.head};
  const Shape k{2, kKeys, 2, flash.head};
  const Shape v{2, kKeys, 2, flash.head - kFlashChunk};
  return {0.5,
          is_causal,
          trial.Random(q),
          trial.Random(k),
          trial.Random(v),
          flash.is_masked ? trial.Random({2, 1, kQueries, kKeys}, DataType::kFloat) : Tensor(),
          trial.Blank({2, kQueries, 2, 2}, DataType::kFloat),
          {HeadSteps::Dense(q), HeadSteps::Dense(k), HeadSteps::Dense(v)}};
}

}  // namespace

std::string FlashTiling::ToString() const {
  return fmt::format("{} warps of {} rows by {} of {}", warps, 16 * blocks, part, stride);
}

// No GPU has timed these. With them ptxas spills no register; attention_benchmark sweeps others.
FlashAttention FlashAttention::For(tensor_core::MatrixUnit unit, const AttentionCall& call) {
  const Index head = RoundUp(std::max(call.width(), call.value_width()), 16);
  const bool is_narrow = head <= 64;
  const Index stride = is_narrow ? 64 : 32;
  const auto is_filled = [](Index length, Index tile) {
    return 8 * length >= 7 * RoundUp(length, tile);
  };
  const bool doubles_rows = is_narrow && !call.mask && is_filled(call.queries(), 128);
  return {unit,
          head,
          static_cast<bool>(call.mask),
          {4, doubles_rows ? 2 : 1, stride, 32},
          {4, 1, stride, 16},
          {4, 1, stride, 16}};
}

std::optional<FlashAttention> FlashAttention::Choose(const Context& ctx, const AttentionCall& call,
                                                     const Tensor& y) {
  if (!FlashTakes(ctx, call, y)) return std::nullopt;
  const FlashAttention flash = For(tensor_core::MatrixUnit::kMmaSync, call);
  const bool is_proved = IsProvedOnWarpUnit(ctx, "flash_attention", y.type(),
                                            VariantOfFlash(flash, flash.forward.ToString()),
                                            [flash](WarpTrial& trial) { flash.TryForward(trial); });
  return is_proved ? std::optional(flash) : std::nullopt;
}

std::optional<FlashAttention> FlashAttention::Choose(const Context& ctx, const AttentionCall& call,
                                                     const AttentionGradients& gradients) {
  const OperandSteps& steps = gradients.steps;
  if (!FlashTakes(ctx, call, gradients.y) || !LiesInChunks(gradients.dy) ||
      !LiesInChunks(gradients.dq, steps[0]) || !LiesInChunks(gradients.dk, steps[1]) ||
      !LiesInChunks(gradients.dv, steps[2]) || (gradients.dscores && !call.mask)) {
    return std::nullopt;
  }
  const FlashAttention flash = For(tensor_core::MatrixUnit::kMmaSync, call);
  const bool is_proved = IsProvedOnWarpUnit(
      ctx, "flash_attention gradient", call.q.type(),
      VariantOfFlash(flash, flash.queries.ToString() + ", " + flash.keys.ToString()),
      [flash](WarpTrial& trial) { flash.TryGradient(trial); });
  return is_proved ? std::optional(flash) : std::nullopt;
}

void FlashAttention::Attend(const Context& ctx, const AttentionCall& call, const Tensor& y) const {
  const AttentionLaunch launch{call, CeilDiv(call.queries(), forward.owned())};
  ctx.Launch(kFlashAttend, SpecializeFlash(*this, forward, y.type()),
             launch.GridOf(32 * forward.warps), launch, call.normalizers, y);
}

void FlashAttention::AttendGradient(const Context& ctx, const AttentionCall& call,
                                    const AttentionGradients& gradients) const {
  const DataType type = call.q.type();
  const Tensor terms =
      ctx.Allocate({call.batch(), call.heads(), call.queries(), 4}, DataType::kFloat);
  const AttentionLaunch by_query{call, CeilDiv(call.queries(), queries.owned()), 1,
                                 gradients.steps};
  ctx.Launch(kFlashQueryGradient, SpecializeFlash(*this, queries, type),
             by_query.GridOf(32 * queries.warps), by_query, call.normalizers, gradients.y,
             gradients.dy, terms, gradients.dq, gradients.dscores);
  const AttentionLaunch by_key{call, CeilDiv(call.keys(), keys.owned()), 1, gradients.steps};
  ctx.Launch(kFlashKeyValueGradient, SpecializeFlash(*this, keys, type),
             by_key.GridOf(32 * keys.warps), by_key, gradients.dy, terms, gradients.dk,
             gradients.dv);
}

void FlashAttention::TryForward(WarpTrial& trial) const {
  for (const bool is_causal : {false, true}) {
    const AttentionCall call = CallOfFlashTrial(*this, is_causal, trial);
    AttentionCall portable = call;
    portable.normalizers = trial.Blank(call.normalizers.shape(), DataType::kFloat);
    const Tensor y = trial.Blank(call.result_shape());
    const Tensor expected = trial.Blank(call.result_shape());
    Attend(trial.ctx(), call, y);
    AttendByTiles(trial.ctx(), portable, expected);
    trial.Compare("the result", y, expected);
    trial.Compare("a normalizer", call.normalizers, portable.normalizers);
  }
}

void FlashAttention::TryGradient(WarpTrial& trial) const {
  for (const bool is_causal : {false, true}) {
    const AttentionCall call = CallOfFlashTrial(*this, is_causal, trial);
    const Tensor y = trial.Blank(call.result_shape());
    const Tensor dy = trial.Random(y.shape());
    const Shape scores{call.batch(), call.heads(), call.queries(), call.keys()};
    const auto blanks = [&] {
      return AttentionGradients{
          .y = y,
          .dy = dy,
          .dq = trial.Blank(call.q.shape()),
          .dk = trial.Blank(call.k.shape()),
          .dv = trial.Blank(call.v.shape()),
          .steps = call.steps,
          .dscores = is_masked ? trial.Blank(scores, DataType::kFloat) : Tensor()};
    };
    const AttentionGradients found = blanks();
    const AttentionGradients expected = blanks();
    AttendByTiles(trial.ctx(), call, y);
    AttendGradient(trial.ctx(), call, found);
    AttendGradientByTiles(trial.ctx(), call, expected);
    trial.Compare("the queries' gradient", found.dq, expected.dq);
    trial.Compare("the keys' gradient", found.dk, expected.dk);
    trial.Compare("the values' gradient", found.dv, expected.dv);
    if (is_masked) trial.Compare("the scores' gradient", found.dscores, expected.dscores);
  }
}

}  // namespace caffe::ops
