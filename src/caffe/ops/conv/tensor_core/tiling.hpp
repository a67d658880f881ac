// The tiles that the tensor-core kernels can be built with, and which suits a product best.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops::tensor_core {

/// The UNIT_ constants of tile.clh.
enum class MatrixUnit { kEmulated, kMmaSync, kWgmma };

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

  Index steps() const { return CeilDiv(depth * SizeOf(type), 128); }
  // NOLINTNEXTLINE(modernize-use-nullptr,readability-implicit-bool-conversion): generated code.
  auto operator<=>(const Product&) const = default;
};

/// A tile, and into how many parts the depth is split among work-groups.
struct Tiling {
  Tile tile;
  Index splits;

  static Tiling FromVariant(std::span<const Index> variant);
  ConvVariant ToVariant() const;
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
