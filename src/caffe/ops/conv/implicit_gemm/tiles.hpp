// The tiles of the implicit GEMM for GPUs, and the choice among them.
#pragma once

#include <vector>

#include "caffe/ops/conv/implicit_gemm/geometry.hpp"

namespace caffe::ops {

/// The definitions of tiled.cl.
struct GemmTile {
  /// Work-items read their own factors from global memory, in runs of up to this depth.
  static constexpr Index kUnstaged = 4;

  Index rows;
  Index columns;
  Index depth;  ///< What a stage of local memory holds, or kUnstaged.
  Index item_rows;
  Index item_columns;

  bool is_staged() const { return depth != kUnstaged; }
  Index items() const { return rows / item_rows * (columns / item_columns); }
};

struct GemmPlan {
  GemmTile tile;
  Index splits;
  double cost = 0;  ///< An estimate of its time, which means something only beside another plan's.

  void ForEachField(auto field) {
    field("rows", tile.rows);
    field("columns", tile.columns);
    field("depth", tile.depth);
    field("item_rows", tile.item_rows);
    field("item_columns", tile.item_columns);
    field("splits", splits);
  }
};

/// The sensible plans whose tiles are within the device's stated limits and its family's
/// registers, the cheapest first.
std::vector<GemmPlan> RankGemmPlans(const DeviceInfo& device, DataType type,
                                    const ImplicitGemm& gemm);

}  // namespace caffe::ops
