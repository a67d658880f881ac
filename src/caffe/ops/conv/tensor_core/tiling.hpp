// The tiles that the tensor-core kernels can be built with, and which suits a product best.
#pragma once

#include <string>
#include <vector>

#include "caffe/ops/conv/tensor_core/matrix_unit.hpp"

namespace caffe::ops::tensor_core {

struct Tile {
  MatrixUnit unit;
  Index m;
  Index n;
  Index warps_m;
  Index warps_n;
  Index stages;
  Index steps_in_flight = 0;

  Index threads() const { return 32 * warps_m * warps_n; }
  Index local_bytes() const;
};

/// One that any driver builds if it builds the unit at all.
Tile SmallestTile(MatrixUnit unit);

/// `copies` independent products of rows x depth by depth x columns.
struct Product {
  Index rows;
  Index columns;
  Index depth;
  Index copies;
  DataType type;
  /// Whether float operands must keep the accuracy of fp32.
  bool compensated;
  /// Whether the result is `real` and both operands are transposed.
  bool is_weight_gradient;
  /// Whether a work-group soon reads its pixels again, so that they should go through the L1 cache.
  bool rereads;

  /// Joins are measured in 16 bits alone.
  bool may_join() const { return SizeOf(type) == 2; }
  Index steps() const { return CeilDiv(depth * SizeOf(type), 128); }
};

/// A tile, and into how many parts the depth is split among work-groups.
struct Tiling {
  Tile tile;
  Index splits;
  /// Whether those add up their parts in the same launch (join.clh).
  bool joins = false;
  /// What RankTilings expects it to take.
  double cycles = 0;

  /// More than one take a second launch.
  Index partials() const { return joins ? 1 : splits; }
  void ForEachField(auto field) {
    field("unit", tile.unit);
    field("m", tile.m);
    field("n", tile.n);
    field("warps_m", tile.warps_m);
    field("warps_n", tile.warps_n);
    field("stages", tile.stages);
    field("steps_in_flight", tile.steps_in_flight);
    field("splits", splits);
    field("joins", joins);
  }
  std::string ToString() const;
  /// wgmma takes float weights only after a pass that rounds them.
  bool rounds_weights(const Product& product) const {
    return tile.unit == MatrixUnit::kWgmma && product.type == DataType::kFloat;
  }
  /// The defines that tile.clh and the matrix units need.
  Specialization Specialize(const Product& product) const;
};

/// The device's tiles with the splits worth trying, the fastest first by a model of the hardware.
std::vector<Tiling> RankTilings(const DeviceInfo& device, const Product& product);

}  // namespace caffe::ops::tensor_core
