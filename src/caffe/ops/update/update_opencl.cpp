#include <algorithm>
#include <cstdint>

#include "caffe/ops/update/group_size.hpp"
#include "caffe/ops/update/unseen_faults.hpp"
#include "caffe/ops/update/update.hpp"

namespace caffe::ops {
namespace {

/// `tile_t` in the kernels.
struct UpdateTile {
  std::int32_t offset;
  std::int32_t count;
  float rate_multiplier;
  float decay_multiplier;
};

constexpr Index kUpdateTileElements = 4096;

constexpr Kernel<In, Real, Real, Real, Real, Real, Real, Real, Real, Index, Index, In, In,
                 UnseenFaults, Index, Out, In, Out, Out, Out, Out, Out, Out>
    kUpdateParameters{"ops/update/update.cl", "update_parameters"};
constexpr Kernel<In, Real, Real, Real, Real, Real, Real, In, In, In, In, In, Out> kMeasureTiles{
    "ops/update/trust.cl", "measure_tiles"};
constexpr Kernel<In, In, Real, Real, In, Out> kSpreadTrust{"ops/update/trust.cl", "spread_trust"};
constexpr Kernel<In, In, In, Out> kSumSquaredGradients{"ops/update/judge.cl",
                                                       "sum_squared_gradients"};
constexpr Kernel<Index, In, Real, Out, Real, Real, Real, Fault, Out> kJudgeGradients{
    "ops/update/judge.cl", "judge_gradients"};

Index TileCount(const ParameterBlock& block) { return block.tiles.shape()[0]; }

/// Every access to a tensor of reals is 16 bytes wide.
Specialization UpdateSpecialization(const Context& ctx, DataType store_type) {
  Specialization specialization(store_type);
  specialization.Define("WIDTH", 16 / SizeOf(ctx.real_type()));
  specialization.Define("GROUP", UpdateGroupSize(ctx));
  return specialization;
}

/// One real for each tile.
Tensor TrustsOfTiles(const Context& ctx, const UpdateSettings& settings,
                     const ParameterBlock& block, const Tensor& verdict) {
  Specialization specialization = UpdateSpecialization(ctx, ctx.real_type());
  specialization.Define("RULE", static_cast<Index>(settings.rule));
  const Index group = UpdateGroupSize(ctx);
  const Tensor sums = ctx.Allocate({2, TileCount(block)}, ctx.real_type());
  ctx.Launch(kMeasureTiles, specialization, Grid::Groups(TileCount(block), group), block.tiles,
             settings.momentum, settings.momentum2, settings.delta, settings.correction,
             settings.gradient_factor, settings.weight_decay, verdict, block.values,
             block.gradients, block.history[0], block.history[1], sums);
  Tensor trusts = ctx.Allocate({TileCount(block)}, ctx.real_type());
  ctx.Launch(kSpreadTrust, specialization, Grid::Groups(std::ssize(block.segments), group),
             block.tiles, block.first_tiles, settings.trust_coefficient, settings.weight_decay,
             sums, trusts);
  return trusts;
}

}  // namespace

Tensor CutIntoTiles(const Context& ctx, std::span<const Segment> segments) {
  std::vector<UpdateTile> tiles;
  for (const Segment& segment : segments) {
    for (Index done = 0; done < segment.count; done += kUpdateTileElements) {
      const Index count = std::min(kUpdateTileElements, segment.count - done);
      tiles.push_back({static_cast<std::int32_t>(segment.offset + done),
                       static_cast<std::int32_t>(count), segment.rate_multiplier,
                       segment.decay_multiplier});
    }
  }
  constexpr Index kWords = sizeof(UpdateTile) / sizeof(std::int32_t);
  Tensor table = ctx.Allocate({std::ssize(tiles), kWords}, DataType::kInt32);
  ctx.device()->Write(*table.memory(), 0, std::as_bytes(std::span(tiles)));
  return table;
}

Tensor FirstTiles(const Context& ctx, std::span<const Segment> segments) {
  std::vector<std::int32_t> firsts = {0};
  for (const Segment& segment : segments) {
    firsts.push_back(firsts.back() +
                     static_cast<std::int32_t>(CeilDiv(segment.count, kUpdateTileElements)));
  }
  Tensor table = ctx.Allocate({std::ssize(firsts)}, DataType::kInt32);
  ctx.device()->Write(*table.memory(), 0, std::as_bytes(std::span(firsts)));
  return table;
}

Tensor JudgeGradients(const Context& ctx, std::span<const ParameterBlock> blocks, double max_norm,
                      const Tensor& loss_scale) {
  Tensor verdict = ctx.Allocate({1}, ctx.real_type());
  const Fault overflow = ctx.DeclareFault(
      "the gradients are not finite even at a loss scale of {}. Lower base_lr, or use bf16");
  if (ctx.on_host()) {
    host::JudgeGradients(blocks, max_norm, loss_scale, overflow, verdict);
    return verdict;
  }
  Index tiles = 0;
  for (const ParameterBlock& block : blocks) tiles += TileCount(block);
  const Tensor sums = ctx.Allocate({tiles}, ctx.real_type());
  const Specialization specialization = UpdateSpecialization(ctx, ctx.real_type());
  const Index group = UpdateGroupSize(ctx);
  Index first = 0;
  for (const ParameterBlock& block : blocks) {
    ctx.Launch(kSumSquaredGradients, specialization, Grid::Groups(TileCount(block), group),
               block.tiles, block.gradients, loss_scale, sums.Slice(first, TileCount(block)));
    first += TileCount(block);
  }
  ctx.Launch(kJudgeGradients, specialization, Grid::Groups(1, group), tiles, sums, max_norm,
             loss_scale, kMinLossScale, kMaxLossScale, static_cast<double>(kLossScalePatience),
             overflow, verdict);
  return verdict;
}

void Update(const Context& ctx, const UpdateSettings& settings, const ParameterBlock& block,
            const Tensor& verdict) {
  if (ctx.on_host()) return host::Update(settings, block, verdict);
  const Tensor trusts =
      UsesTrust(settings.rule) ? TrustsOfTiles(ctx, settings, block, verdict) : Tensor();
  const DataType store_type = block.narrow_values ? block.narrow_values.type() : ctx.real_type();
  ctx.Launch(
      kUpdateParameters,
      UpdateSpecialization(ctx, store_type).Define("RULE", static_cast<Index>(settings.rule)),
      Grid::Groups(TileCount(block), UpdateGroupSize(ctx)), block.tiles, settings.rate,
      settings.momentum, settings.momentum2, settings.delta, settings.correction,
      settings.average_share, settings.gradient_factor, settings.weight_decay,
      static_cast<Index>(settings.decay_is_l1), static_cast<Index>(settings.keep_update), verdict,
      settings.loss, {settings.first_skipped.device()}, settings.number, settings.first_skipped,
      trusts, block.values, block.gradients, block.history[0], block.history[1],
      block.history[kAverageSlot], block.narrow_values);
}

}  // namespace caffe::ops
