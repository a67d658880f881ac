// The ways in which the spatial kernels can run a call.
#pragma once

#include "caffe/ops/conv/implicit_gemm/geometry.hpp"
#include "caffe/runtime/sub_group.hpp"

namespace caffe::ops {

/// A sub-group of `lanes` items sums `rows` by `lanes * lane_columns` elements of the result.
struct SpatialTile {
  Index lanes;
  Index rows;
  Index lane_columns;
  Index sub_groups;  ///< In a work-group.
  Index chunk = 1;   ///< The pixels that a weight gradient reads before it multiplies them.

  Index columns() const { return lanes * lane_columns; }
  Index items() const { return lanes * sub_groups; }
};

struct SpatialPlan {
  SubGroupMapping mapping;
  /// Whether it takes the taps of the innermost axis together. If not, it is GEMM-like.
  bool direct;
  SpatialTile tile;
  Index splits = 1;
  /// An estimate, in which the device's best tile, full and GEMM-like, has 1.
  double speed = 0;

  void ForEachField(auto field) {
    field("mapping", mapping);
    field("direct", direct);
    field("lanes", tile.lanes);
    field("rows", tile.rows);
    field("lane_columns", tile.lane_columns);
    field("sub_groups", tile.sub_groups);
    field("chunk", tile.chunk);
    field("splits", splits);
  }
};

/// How a plan cuts one of a call's products into tiles.
struct SpatialTiling {
  SpatialTiling(const ImplicitGemm& gemm, const SpatialPlan& plan);

  /// The tiles that share work-groups.
  Index tiles() const { return to_weights ? row_tiles * blocks : row_tiles; }

  bool to_weights;
  /// No tile reaches across the end of a line of pixels, or of a span of weights.
  Index line;
  Index line_tiles;
  Index span;
  Index span_blocks;
  Index row_tiles;
  Index blocks;
  Index tile_runs;    ///< The work-groups that tiles() fill.
  Index work_groups;  ///< Of one split of the whole call.
  double fill;        ///< The share of the tiles' sums that the result needs.
};

/// Whether the device has Intel's own sub-groups, of the size that its tiles use.
bool HasIntelSubGroups(const DeviceInfo& device, DataType type);

/// The most parts that are worth cutting a sum into.
Index MostSpatialSplits(const ImplicitGemm& gemm, const SpatialTile& tile);

/// Plans within the device's stated limits, the most promising first. Each tile has the best
/// mapping that the device claims.
std::vector<SpatialPlan> RankSpatialPlans(const DeviceInfo& device, DataType type,
                                          const ImplicitGemm& gemm);

}  // namespace caffe::ops
