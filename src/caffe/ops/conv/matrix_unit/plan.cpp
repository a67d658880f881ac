#include "caffe/ops/conv/matrix_unit/plan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "caffe/runtime/vendor_features.hpp"
#include "caffe/tuning/gpu_family.hpp"

namespace caffe::ops::matrix_unit {
namespace {

Index TilesOfProducts(const Products& products, const UnitTile& tile) {
  return CeilDiv(products.rows, tile.rows) * CeilDiv(products.columns, tile.columns) *
         products.count;
}

/// Of the busiest core. A step waits for the unit or for the cache, and a lone work-group leaves
/// the core idle at its barriers.
double CyclesOfUnitPlan(const DeviceInfo& device, const UnitPlan& plan, const Products& products) {
  constexpr double kBytesInACycle = 32;
  constexpr double kCyclesOfAStep = 64;
  constexpr double kGroupsToFillACore = 2;
  constexpr double kCyclesOfFinishing = 9000;
  const auto real = [](Index value) { return static_cast<double>(value); };
  const UnitTile& tile = plan.tile;
  const Index step = StepOf(products.type);
  const double rate =
      real(tuning::FamilyOf(device).core_products) * plan.unit->SpeedupFor(products.type);
  const double area = real(tile.rows * tile.columns);
  const double loading = real((tile.rows + tile.columns) * step * SizeOf(products.type));
  const double step_cycles =
      std::max(area * real(step) / rate, loading / kBytesInACycle) + kCyclesOfAStep;
  const double steps = real(CeilDiv(products.depth, step * plan.splits));
  // Partial sums are written as floats, and read again.
  const double stored_bytes = area * real(plan.splits > 1 ? 8 : SizeOf(products.type));
  const double groups =
      real(CeilDiv(TilesOfProducts(products, tile) * plan.splits, tuning::CoresOf(device)));
  return std::max(groups, kGroupsToFillACore) *
             (steps * step_cycles + stored_bytes / kBytesInACycle) +
         (plan.splits > 1 ? kCyclesOfFinishing : 0);
}

}  // namespace

std::string UnitPlan::ToString() const {
  return fmt::format("{} {}x{}{}", unit->name, tile.rows, tile.columns,
                     splits > 1 ? fmt::format(" split {}", splits) : "");
}

Specialization UnitPlan::Specialize(DataType type) const {
  Specialization specialization(type);
  specialization.Define("UNIT", static_cast<Index>(unit->instruction))
      .Define("EMULATED", is_emulated ? 1 : 0)
      .Define("WAVE", unit->wave)
      .Define("ROWS", tile.rows)
      .Define("COLUMNS", tile.columns)
      .Define("WAVES_DOWN", tile.waves_down)
      .Define("WAVES_ACROSS", tile.waves_across);
  if (unit->is_dpas() && !is_emulated) specialization.Define(kLargeRegisterFile, 1);
  if (unit->rounds_products()) specialization.Define(kMayFlushFloats, 1);
  return specialization;
}

std::vector<UnitPlan> RankUnitPlans(const DeviceInfo& device, const Unit& unit,
                                    const Products& products) {
  constexpr Index kLeastStepsOfASplit = 4;
  const Index most_splits = products.depth / (kLeastStepsOfASplit * StepOf(products.type));
  std::vector<UnitPlan> plans;
  for (const UnitTile& tile : unit.tiles) {
    Index previous = 0;
    for (const Index groups_on_a_core : {0, 1, 2, 4}) {
      const Index filling =
          tuning::CoresOf(device) * groups_on_a_core / TilesOfProducts(products, tile);
      const Index splits = std::max<Index>(std::min(filling, most_splits), 1);
      if (std::exchange(previous, splits) != splits) plans.push_back({&unit, tile, splits});
    }
  }
  std::ranges::stable_sort(
      plans, {}, [&](const UnitPlan& plan) { return CyclesOfUnitPlan(device, plan, products); });
  return plans;
}

bool IsWorthTheUnit(const UnitPlan& plan, const Products& products) {
  const double speedup = plan.unit->SpeedupFor(products.type);
  const double least_gain = speedup >= 2 ? 1.5 : 1.25;
  constexpr UnitTile kPortableTile{32, 32, 1, 1};
  const auto padded = [&](const UnitTile& tile) {
    return static_cast<double>(TilesOfProducts(products, tile) * tile.rows * tile.columns);
  };
  return speedup * padded(kPortableTile) >= least_gain * padded(plan.tile);
}

}  // namespace caffe::ops::matrix_unit
