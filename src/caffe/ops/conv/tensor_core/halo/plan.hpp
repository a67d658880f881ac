// How the halo kernels cut up a call, and which way is fastest. halo.clh explains the words.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "caffe/ops/conv/tensor_core/chunked.hpp"
#include "caffe/ops/conv/tensor_core/matrix_unit.hpp"

namespace caffe::ops::tensor_core {

/// The multipliers of a work-group (team.clh). Each is a program.
struct HaloTeam {
  MatrixUnit unit;
  Index warpgroups;
  Index blocks;
  Index n;
  /// Whether the unit reads A itself, which takes a stride of 1 and no weight gradient.
  bool is_direct;

  Index m() const { return 64 * blocks * warpgroups; }
  Index threads() const { return 128 * (warpgroups + (unit == MatrixUnit::kEmulated ? 0 : 1)); }
  /// The local memory that its rings share.
  Index ring_bytes() const;
};

/// All that is free to choose.
struct HaloChoice {
  HaloTeam team;
  /// The most chunks of a pixel in a block.
  Index block_chunks;
  /// In a tile; `team.m()` but for a weight gradient, where it is any multiple of 64.
  Index positions;
  Index strip_width;

  void ForEachField(auto field) {
    field("unit", team.unit);
    field("warpgroups", team.warpgroups);
    field("blocks", team.blocks);
    field("n", team.n);
    field("is_direct", team.is_direct);
    field("block_chunks", block_chunks);
    field("positions", positions);
    field("strip_width", strip_width);
  }
};

/// The structs of halo.clh, which says what the fields mean.
struct HaloAxis {
  int source, stride, pad, dilation;
  Divisor taps, results;
};

struct HaloGeometry {
  HaloAxis z, y, x;
  int planes;
  Divisor strips;
  int strip_width;
  Divisor line_positions, plane_positions;
  int strip_positions, tile_positions, tiles, plane_lines, width, lines;
  int pixel_bytes, line_bytes, run_bytes;
  Divisor blocks, block_chunks, block_copies;
  int source_run, groups;
};

/// An axis as the kernels walk it: always forward. A data gradient reads dy at stride 1, and each
/// of its `results` is a `box` of as many pixels as the stride, the first of which starts `shift`
/// early.
struct WalkedAxis {
  Index source, taps, stride, pad, dilation, results;
  Index box = 1;
  Index shift = 0;

  /// What `count` neighbouring results read of the source, padding included.
  Index Span(Index count) const { return (count - 1) * stride + (taps - 1) * dilation + 1; }
};

/// What follows from a choice. Refers to the call.
class HaloPlan {
 public:
  HaloPlan(const DeviceInfo& device, const ConvCall& call, const HaloChoice& choice);

  const HaloChoice& choice() const { return choice_; }
  const ChunkedProblem& chunked() const { return chunked_; }
  /// z, y and x.
  const std::array<WalkedAxis, 3>& axes() const { return axes_; }
  bool is_backward() const { return direction_ == ConvDirection::kDataGradient; }
  bool is_weight_gradient() const { return direction_ == ConvDirection::kWeightGradient; }
  ChunkedProblem::Access source_access() const;

  /// Whether it stays within local memory and the kernels' limits. If not, the rest means nothing.
  bool fits() const;
  HaloGeometry Geometry() const;

  /// Of one group of the result, or of dy.
  Index channels() const { return is_backward() ? chunked_.channels() : chunked_.filters(); }
  Index columns() const { return channels() * axes_[0].box * axes_[1].box * axes_[2].box; }
  bool has_phases() const { return columns() > channels(); }
  Index column_tiles() const { return CeilDiv(columns(), choice_.team.n); }
  /// Of a weight gradient: into how many a block's windows are cut.
  Index row_tiles() const { return CeilDiv(window_chunks() * 8, choice_.team.m()); }
  /// Of channels, for all taps along z.
  Index blocks() const { return axes_[0].taps * channel_blocks_; }
  Index block_steps() const { return CeilDiv(window_chunks(), 8); }

  /// The work-groups that have different parts of one channel group's weights, and those that share
  /// out the tiles for each such part.
  Index parts() const;
  Index workers() const;

  /// A slot of the ring of halos also holds what a weight gradient needs of dy.
  Index slot_bytes() const;
  Index slots() const;
  Index weight_slots() const;

  /// By a model of the hardware, and on the same scale as TensorCoreCycles.
  double EstimateCycles() const;
  std::string ToString() const;

 private:
  void Flatten();
  Index window_chunks() const { return axes_[1].taps * axes_[2].taps * block_chunks_; }
  Index strips() const { return CeilDiv(axes_[2].results, choice_.strip_width); }
  void LayOutForLanes();
  void LayOutForUnit();
  Index planes() const { return batch_ * axes_[0].results; }
  Index strip_positions() const;
  Index tiles() const { return strips() * CeilDiv(strip_positions(), choice_.positions); }
  Index weight_bytes() const { return choice_.team.n * 128; }
  bool keeps_weights_in_ring() const { return weight_slots() == blocks() * block_steps(); }
  /// For one slot of the ring of halos.
  double CopyCycles() const;
  double MultiplyCycles() const;

  Index compute_units_;
  ConvDirection direction_;
  Index batch_;
  HaloChoice choice_;
  ChunkedProblem chunked_;
  std::array<WalkedAxis, 3> axes_;
  Index channel_blocks_;
  Index block_chunks_;

  /// As in HaloGeometry.
  struct HaloLayout {
    Index line_positions, plane_positions, plane_lines, width, lines;
    Index pixel_bytes, line_bytes, run_bytes;
  } layout_{};
};

/// The choices that fit and are worth trying, the fastest first.
std::vector<HaloChoice> RankHaloChoices(const DeviceInfo& device, const ConvCall& call);

}  // namespace caffe::ops::tensor_core
