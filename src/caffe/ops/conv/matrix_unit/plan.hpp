// The ways in which a unit can run some matrix products, and their launches.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "caffe/ops/blas/gemm_problem.hpp"
#include "caffe/ops/conv/algorithm.hpp"
#include "caffe/ops/conv/matrix_unit/units.hpp"

namespace caffe::ops::matrix_unit {

/// `count` independent products of rows x depth by depth x columns.
struct Products {
  Index rows;
  Index columns;
  Index depth;
  Index count;
  DataType type;
};

struct UnitPlan {
  const Unit* unit;
  UnitTile tile;
  /// The work-groups that share the depth of a tile. Only convolutions take more than one.
  Index splits = 1;
  /// Whether plain OpenCL C stands for the unit's instructions, so that any device can test it.
  bool is_emulated = false;

  void ForEachField(auto field) {
    field("rows", tile.rows);
    field("columns", tile.columns);
    field("waves_down", tile.waves_down);
    field("waves_across", tile.waves_across);
    field("splits", splits);
  }
  /// "rdna3_wmma 128x64 split 4".
  std::string ToString() const;
  Index items() const { return unit->wave * tile.waves_down * tile.waves_across; }
  /// The definitions that unit.clh and tile.clh need.
  Specialization Specialize(DataType type) const;
};

/// The depth that a work-group takes at a time.
inline Index StepOf(DataType type) { return 64 / SizeOf(type); }

/// The unit's tiles with the splits worth trying, the fastest first by a model that no hardware has
/// checked.
std::vector<UnitPlan> RankUnitPlans(const DeviceInfo& device, const Unit& unit,
                                    const Products& products);

/// Whether the plan gains enough over the portable kernel to make up for its emptier tiles.
bool IsWorthTheUnit(const UnitPlan& plan, const Products& products);

/// Why the driver will not run the plan, if it will not. A proof is the caller's business.
std::optional<std::string> RefusalOfConvolution(const Context& ctx, const ConvCall& call,
                                                const UnitPlan& plan);
void LaunchConvolution(const Context& ctx, const ConvCall& call, const UnitPlan& plan);

/// The same for BatchedGemm.
std::optional<std::string> RefusalOfBatch(const Context& ctx, const GemmProblem& problem,
                                          const Tensor& a, const Tensor& b, const Tensor& c,
                                          const UnitPlan& plan);
void LaunchBatch(const Context& ctx, const GemmProblem& problem, const Tensor& a, const Tensor& b,
                 const Tensor& c, const UnitPlan& plan);

}  // namespace caffe::ops::matrix_unit
