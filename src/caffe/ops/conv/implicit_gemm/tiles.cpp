#include "caffe/ops/conv/implicit_gemm/tiles.hpp"

#include <algorithm>
#include <array>

namespace caffe::ops {
namespace {

struct RatedTile {
  GemmTile tile;
  double efficiency;  ///< The share of the peak rate that its main loop reaches.
};

constexpr std::array<RatedTile, 7> kGemmTiles{{
    {{128, 128, 16, 8, 8}, 0.66},
    {{128, 64, 16, 8, 8}, 0.70},
    {{64, 128, 16, 8, 8}, 0.70},
    {{64, 64, 16, 8, 8}, 0.68},
    {{128, 32, 16, 8, 4}, 0.55},
    {{32, 128, 16, 4, 8}, 0.55},
    {{32, 32, 16, 4, 4}, 0.40},
}};

bool TileFits(const DeviceInfo& device, DataType type, const GemmTile& tile) {
  constexpr Index kMostSkew = 16;
  const Index stages = 2 * tile.depth * (tile.rows + tile.columns + 2 * kMostSkew);
  const Index moments = 2 * tile.items() * tile.item_columns;
  return tile.items() <= device.max_group_size &&
         std::max(stages, moments) * SizeOf(RealTypeOf(type)) <= device.local_bytes;
}

double CostOfGemmPlan(const DeviceInfo& device, const ImplicitGemm& gemm, const RatedTile& rated,
                      Index splits) {
  const GemmTile& tile = rated.tile;
  const Index groups =
      CeilDiv(gemm.rows, tile.rows) * CeilDiv(gemm.columns, tile.columns) * gemm.products * splits;
  const Index groups_on_a_unit = CeilDiv(groups, device.compute_units);
  const Index depth = RoundUp(CeilDiv(gemm.depth, splits), tile.depth) + 24;
  const double busy =
      std::min(1.0, 0.4 + static_cast<double>(groups_on_a_unit * tile.items()) / 640);
  const double cycles = static_cast<double>(groups_on_a_unit * tile.rows * tile.columns * depth) /
                        (128 * rated.efficiency * busy);
  if (splits == 1) return cycles;
  const auto sums = static_cast<double>(gemm.rows * gemm.columns * gemm.products * splits);
  return cycles + 6000 + sums / (2.0 * static_cast<double>(device.compute_units));
}

}  // namespace

std::vector<GemmPlan> RankGemmPlans(const DeviceInfo& device, DataType type,
                                    const ImplicitGemm& gemm) {
  constexpr Index kLeastSplitDepth = 64;
  std::vector<GemmPlan> plans;
  for (const RatedTile& rated : kGemmTiles) {
    const GemmTile& tile = rated.tile;
    if (!TileFits(device, type, tile)) continue;
    plans.push_back({tile, 1, CostOfGemmPlan(device, gemm, rated, 1)});
    const Index groups =
        CeilDiv(gemm.rows, tile.rows) * CeilDiv(gemm.columns, tile.columns) * gemm.products;
    Index previous = 1;
    for (const Index groups_on_a_unit : {1, 2, 3, 4, 6, 8, 12}) {
      const Index splits =
          std::min(device.compute_units * groups_on_a_unit / groups, gemm.depth / kLeastSplitDepth);
      if (splits <= previous) continue;
      plans.push_back({tile, splits, CostOfGemmPlan(device, gemm, rated, splits)});
      previous = splits;
    }
  }
  std::ranges::stable_sort(plans, {}, &GemmPlan::cost);
  return plans;
}

}  // namespace caffe::ops
