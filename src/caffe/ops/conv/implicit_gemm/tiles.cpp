#include "caffe/ops/conv/implicit_gemm/tiles.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "caffe/tuning/gpu_family.hpp"

namespace caffe::ops {
namespace {

using tuning::CoresOf;
using tuning::FamilyOf;
using tuning::GpuFamily;

struct RatedTile {
  GemmTile tile;
  double efficiency;  ///< The share of the peak rate that its main loop reaches.
};

// These and the constants of CostOfGemmPlan were fitted to `conv_benchmark -sweep` on an H100.
constexpr std::array<RatedTile, 10> kGemmTiles{{
    {{128, 64, 16, 8, 8}, 0.768},
    {{128, 64, 8, 8, 8}, 0.764},
    {{64, 128, 16, 8, 8}, 0.787},
    {{64, 64, 16, 4, 8}, 0.726},
    {{128, 32, 16, 8, 4}, 0.696},
    {{32, 128, 16, 4, 8}, 0.707},
    {{64, 32, 16, 4, 4}, 0.631},
    {{16, 128, 16, 4, 4}, 0.599},
    {{32, 32, 16, 4, 4}, 0.530},
    {{32, 32, 8, 4, 4}, 0.486},
}};

// For cores that hold too few of those. Each is rated as its nearest relative above.
constexpr std::array<RatedTile, 4> kDenselyPackedGemmTiles{{
    {{128, 64, 16, 4, 8}, 0.726},
    {{64, 128, 16, 4, 8}, 0.726},
    {{128, 32, 8, 8, 4}, 0.66},
    {{32, 128, 8, 4, 8}, 0.67},
}};

// Unmeasured.
constexpr std::array<RatedTile, 3> kUnstagedGemmTiles{{
    {{32, 32, GemmTile::kUnstaged, 4, 4}, 0.5},
    {{64, 16, GemmTile::kUnstaged, 4, 4}, 0.45},
    {{16, 64, GemmTile::kUnstaged, 4, 4}, 0.45},
}};

Index LocalBytesOfTile(DataType type, const GemmTile& tile) {
  constexpr Index kMostSkew = 16;
  const Index stages =
      tile.is_staged() ? 2 * tile.depth * (tile.rows + tile.columns + 2 * kMostSkew) : 0;
  const Index moments = 2 * tile.items() * tile.item_columns;
  return std::max(stages, moments) * SizeOf(RealTypeOf(type));
}

/// As NVIDIA's compiler allots them.
Index RegistersOfTileItem(const GemmTile& tile) {
  const Index sums = tile.item_rows * tile.item_columns;
  if (sums >= 64) return 168;
  return sums >= 32 ? 102 : 64;
}

bool TileFits(const DeviceInfo& device, DataType type, const GemmTile& tile) {
  return tile.items() <= device.max_group_size &&
         LocalBytesOfTile(type, tile) <= device.local_bytes &&
         RegistersOfTileItem(tile) <= FamilyOf(device).item_registers;
}

Index GroupsOfOneSplit(const ImplicitGemm& gemm, const GemmTile& tile) {
  return CeilDiv(gemm.rows, tile.rows) * CeilDiv(gemm.columns, tile.columns) * gemm.products;
}

/// How many work-groups a core holds at once.
Index ResidentGemmGroups(const GpuFamily& family, const GemmTile& tile) {
  const Index by_registers = family.core_registers / (RegistersOfTileItem(tile) * tile.items());
  const Index by_memory = family.core_local_bytes / LocalBytesOfTile(DataType::kFloat, tile);
  return std::max<Index>(std::min(by_registers, by_memory), 1);
}

std::vector<RatedTile> GemmTilesOf(const GpuFamily& family) {
  std::vector<RatedTile> tiles(kGemmTiles.begin(), kGemmTiles.end());
  const auto is_too_sparse = [&](const RatedTile& rated) {
    return ResidentGemmGroups(family, rated.tile) * rated.tile.items() <
           family.least_resident_items;
  };
  if (std::erase_if(tiles, is_too_sparse) > 0) {
    tiles.insert(tiles.end(), kDenselyPackedGemmTiles.begin(), kDenselyPackedGemmTiles.end());
  }
  if (!family.has_fast_local_memory) {
    tiles.insert(tiles.end(), kUnstagedGemmTiles.begin(), kUnstagedGemmTiles.end());
  }
  return tiles;
}

/// The loads that a work-item makes for each tile if it gathers single elements, else 0.
Index SingleGathers(const ImplicitGemm& gemm, const GemmTile& tile) {
  if (gemm.geometry.channels.value % 4 == 0) return 0;
  const bool to_weights = gemm.direction == ConvDirection::kWeightGradient;
  return (to_weights ? tile.columns : tile.rows) * tile.depth / tile.items();
}

/// In cycles of the busiest core. Arithmetic, the chain of one work-group's steps, and
/// memory each set a floor; the time is a soft maximum of the three.
double CostOfGemmPlan(const DeviceInfo& device, const ImplicitGemm& gemm, const RatedTile& rated,
                      Index splits) {
  constexpr double kDepthOfSetUp = 6.5;
  constexpr double kSlowdownOfASingleGather = 0.023;
  constexpr double kCyclesOfALoneProduct = 0.84;
  constexpr double kCyclesOfAStep = 154;
  constexpr double kCyclesOfAWave = 4800;
  constexpr double kCyclesOfAnElement = 0.33;
  constexpr double kCyclesOfFinishing = 9100;
  constexpr double kCyclesOfAPartialSum = 0.064;
  const auto real = [](Index value) { return static_cast<double>(value); };
  const GemmTile& tile = rated.tile;
  const GpuFamily& family = FamilyOf(device);
  const Index groups = CeilDiv(GroupsOfOneSplit(gemm, tile) * splits, CoresOf(device));
  const Index resident = ResidentGemmGroups(family, tile);
  const double most_steps = real(CeilDiv(CeilDiv(gemm.depth, splits), tile.depth));
  const double mean_steps = real(CeilDiv(CeilDiv(gemm.mean_depth, splits), tile.depth));

  const double arithmetic = real(groups * tile.rows * tile.columns) *
                            (mean_steps * real(tile.depth) + kDepthOfSetUp) *
                            (1 + kSlowdownOfASingleGather * real(SingleGathers(gemm, tile))) /
                            (real(family.core_products) * rated.efficiency);
  const double step =
      real(tile.item_rows * tile.item_columns * tile.depth) * kCyclesOfALoneProduct +
      kCyclesOfAStep;
  const double chain = std::max(real(groups) / real(resident) * mean_steps, most_steps) * step +
                       real(CeilDiv(groups, resident)) * kCyclesOfAWave;
  const double products = real(gemm.products) / real(CoresOf(device));
  const double sums = real(gemm.rows * gemm.columns * splits) * products;
  const double operands = real((gemm.rows + gemm.columns) * gemm.mean_depth) * products;
  const double memory = (operands + sums) * kCyclesOfAnElement;
  return std::cbrt(std::pow(arithmetic, 3) + std::pow(chain, 3) + std::pow(memory, 3)) +
         (splits > 1 ? kCyclesOfFinishing + sums * kCyclesOfAPartialSum : 0);
}

}  // namespace

std::vector<GemmPlan> RankGemmPlans(const DeviceInfo& device, DataType type,
                                    const ImplicitGemm& gemm) {
  constexpr Index kLeastSplitDepth = 64;
  std::vector<GemmPlan> plans;
  for (const RatedTile& rated : GemmTilesOf(FamilyOf(device))) {
    const GemmTile& tile = rated.tile;
    if (!TileFits(device, type, tile)) continue;
    plans.push_back({tile, 1, CostOfGemmPlan(device, gemm, rated, 1)});
    const Index groups = GroupsOfOneSplit(gemm, tile);
    Index previous = 1;
    for (const Index groups_on_a_core : {1, 2, 3, 4, 6, 8, 12}) {
      const Index splits =
          std::min(CoresOf(device) * groups_on_a_core / groups, gemm.depth / kLeastSplitDepth);
      if (splits <= previous) continue;
      plans.push_back({tile, splits, CostOfGemmPlan(device, gemm, rated, splits)});
      previous = splits;
    }
  }
  std::ranges::stable_sort(plans, {}, &GemmPlan::cost);
  // Where unstaged tiles are on offer, the others are left for tuning to try.
  std::stable_partition(plans.begin(), plans.end(),
                        [](const GemmPlan& plan) { return !plan.tile.is_staged(); });
  // The last resort: rusticl on llvmpipe states groups of 1024, and then lets a kernel have 32.
  constexpr GemmTile kSmallestTile{32, 16, 8, 4, 4};
  if (TileFits(device, type, kSmallestTile)) plans.push_back({kSmallestTile, 1, HUGE_VAL});
  return plans;
}

}  // namespace caffe::ops
