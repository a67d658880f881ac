#include "caffe/ops/conv/spatial/plan.hpp"

#include <algorithm>
#include <cstdlib>

namespace caffe::ops {
namespace {

struct RatedSpatialTile {
  SpatialTile tile;
  double speed;  ///< When it is full, relative to the best for its device.
};
using SpatialTiles = std::vector<RatedSpatialTile>;

/// A sub-group of Intel's CPU runtime is one vector register.
Index CpuLanes(const DeviceInfo& device, DataType type) {
  return device.native_float_width / (type == DataType::kDouble ? 2 : 1);
}

/// Measured with AVX2, where the sums take twelve of the sixteen registers.
SpatialTiles IntelCpuTiles(Index lanes, bool to_weights) {
  if (!to_weights) {
    return {{{lanes, 6, 2, 8}, 1}, {{lanes, 4, 3, 8}, 0.97}, {{lanes, 8, 1, 8}, 0.7}};
  }
  return {{{lanes, 64, 8, 1, 32}, 1},    {{lanes, 32, 8, 1, 32}, 0.9},
          {{lanes, 64, 4, 1, 32}, 0.87}, {{lanes, 32, 4, 1, 32}, 0.8},
          {{lanes, 32, 3, 1, 32}, 0.78}, {{lanes, 16, 2, 1, 32}, 0.55}};
}

/// Unmeasured. A thread has 128 registers of 32 bytes, which hold 64 values of 16 lanes. With 32
/// sums, Intel's compiler spills in the loop, so that tile is only for tuning to try.
SpatialTiles IntelGpuTiles(bool to_weights) {
  if (to_weights) return {{{16, 16, 2, 4, 4}, 1}, {{16, 16, 1, 4, 4}, 0.85}};
  return {{{16, 8, 2, 4}, 1}, {{16, 7, 2, 4}, 0.95}, {{16, 8, 1, 4}, 0.7}, {{16, 8, 4, 4}, 0.65}};
}

/// Measured on an H100. A shuffle costs four multiplications there, so a lane needs many columns.
SpatialTiles OtherGpuTiles(bool to_weights) {
  if (to_weights) {
    return {{{16, 16, 4, 8, 4}, 1},
            {{8, 8, 8, 8, 2}, 0.95},
            {{4, 8, 8, 16, 2}, 0.7},
            {{4, 8, 4, 16, 4}, 0.55}};
  }
  return {{{16, 8, 8, 8}, 0.97}, {{8, 7, 8, 16}, 0.96}, {{8, 8, 8, 8}, 0.88},
          {{8, 8, 4, 16}, 0.85}, {{8, 4, 8, 16}, 0.82}, {{4, 8, 4, 16}, 0.6}};
}

SpatialTiles SpatialTilesOf(const DeviceInfo& device, DataType type, bool to_weights) {
  if (!HasIntelSubGroups(device, type)) {
    // A CPU's barriers cost more than the loads that they would save, so each lane works alone.
    return device.is_gpu ? OtherGpuTiles(to_weights) : SpatialTiles{{{1, 4, 4, 1, 2}, 1}};
  }
  return device.is_gpu ? IntelGpuTiles(to_weights)
                       : IntelCpuTiles(CpuLanes(device, type), to_weights);
}

bool IsWeightGradient(const ImplicitGemm& gemm) {
  return gemm.direction == ConvDirection::kWeightGradient;
}

/// The pixels that a direct tile of `rows` reads along the innermost axis.
Index SpatialStrip(const ImplicitGemm& gemm, Index rows) {
  const GemmGeometry::Axis& inner = gemm.geometry.axes[0];
  return (rows - 1) * inner.stride + Index{inner.taps.value - 1} * std::abs(inner.step) + 1;
}

bool CanBeDirect(const ImplicitGemm& gemm, const SpatialTile& tile) {
  constexpr Index kLongestStrip = 32;
  const GemmGeometry::Axis& inner = gemm.geometry.axes[0];
  if (inner.taps.value == 1) return false;
  if (IsWeightGradient(gemm)) return inner.step == 1 && gemm.geometry.groups.value == 1;
  return SpatialStrip(gemm, tile.rows) <= kLongestStrip;
}

bool SpatialPlanFits(const DeviceInfo& device, DataType type, const ImplicitGemm& gemm,
                     const SpatialPlan& plan) {
  const SpatialTile& tile = plan.tile;
  Index reals = 0;
  if (plan.mapping == SubGroupMapping::kKhr || plan.mapping == SubGroupMapping::kLocal) {
    const Index strip = plan.direct ? SpatialStrip(gemm, tile.rows) : tile.rows;
    reals += IsWeightGradient(gemm) ? tile.chunk * tile.rows : strip * tile.lanes;
  }
  if (IsWeightGradient(gemm) && !device.is_gpu) reals += tile.rows * tile.columns();
  // The kernel that packs the filters has an item for each column.
  return std::max(tile.items(), tile.columns()) <= device.max_group_size &&
         reals * tile.sub_groups * SizeOf(RealTypeOf(type)) <= device.local_bytes;
}

/// As many as fill the device, while each stays deep enough to pay for its partial sums.
Index SpatialSplits(const DeviceInfo& device, const ImplicitGemm& gemm, const SpatialPlan& plan) {
  constexpr Index kItemsForAGpuUnit = 512;
  constexpr Index kGroupsForACore = 4;
  const Index wanted = device.is_gpu ? kItemsForAGpuUnit / plan.tile.items() : kGroupsForACore;
  const Index splits = device.compute_units * wanted / SpatialTiling(gemm, plan).work_groups;
  return std::clamp<Index>(splits, 1, MostSpatialSplits(gemm, plan.tile));
}

/// How a direct kernel's speed compares with a GEMM-like one's, when the tiles of both are full.
double GainOfDirect(const DeviceInfo& device, const ImplicitGemm& gemm, const SpatialPlan& plan) {
  if (IsWeightGradient(gemm)) return 0.99;
  // With few channels, finding the pixels outweighs multiplying them.
  const bool has_real_lanes = device.is_gpu || plan.mapping == SubGroupMapping::kIntel;
  if (has_real_lanes && gemm.geometry.channels.value < plan.tile.lanes) return 1.6;
  // A CPU has no registers to spare for a strip.
  return device.is_gpu ? 1.05 : 0.7;
}

}  // namespace

bool HasIntelSubGroups(const DeviceInfo& device, DataType type) {
  return SubGroupMappings(device, device.is_gpu ? 16 : CpuLanes(device, type)).front() ==
         SubGroupMapping::kIntel;
}

Index MostSpatialSplits(const ImplicitGemm& gemm, const SpatialTile& tile) {
  constexpr Index kLeastDepth = 128;
  const Index parts =
      IsWeightGradient(gemm) ? gemm.depth : gemm.geometry.channels.value / tile.lanes;
  return std::max<Index>(std::min(gemm.depth / kLeastDepth, parts), 1);
}

SpatialTiling::SpatialTiling(const ImplicitGemm& gemm, const SpatialPlan& plan)
    : to_weights(IsWeightGradient(gemm)),
      line(plan.direct && !to_weights ? gemm.geometry.axes[0].pixels.value : gemm.rows),
      line_tiles(CeilDiv(line, plan.tile.rows)),
      span(to_weights ? gemm.geometry.channels.value *
                            Index{plan.direct ? gemm.geometry.axes[0].taps.value : 1}
                      : gemm.columns),
      span_blocks(CeilDiv(span, plan.tile.columns())),
      row_tiles(gemm.rows / line * line_tiles),
      blocks(gemm.columns / span * span_blocks),
      tile_runs(CeilDiv(tiles(), plan.tile.sub_groups)),
      work_groups(tile_runs * (to_weights ? 1 : blocks) * gemm.products),
      fill(static_cast<double>(line * span) /
           static_cast<double>(line_tiles * plan.tile.rows * span_blocks * plan.tile.columns())) {}

std::vector<SpatialPlan> RankSpatialPlans(const DeviceInfo& device, DataType type,
                                          const ImplicitGemm& gemm) {
  std::vector<SpatialPlan> plans;
  for (const auto& [tile, speed] : SpatialTilesOf(device, type, IsWeightGradient(gemm))) {
    const SubGroupMapping mapping = SubGroupMappings(device, tile.lanes).front();
    for (const bool direct : {false, true}) {
      SpatialPlan plan{mapping, direct, tile};
      if (direct && !CanBeDirect(gemm, tile)) continue;
      if (!SpatialPlanFits(device, type, gemm, plan)) continue;
      plan.splits = SpatialSplits(device, gemm, plan);
      plan.speed =
          speed * SpatialTiling(gemm, plan).fill * (direct ? GainOfDirect(device, gemm, plan) : 1);
      plans.push_back(plan);
    }
  }
  std::ranges::stable_sort(plans, std::greater(), &SpatialPlan::speed);
  return plans;
}

}  // namespace caffe::ops
