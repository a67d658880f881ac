// How the TMA kernels cut up a problem, and which way is fastest. pipeline.clh explains the words.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "caffe/ops/conv/tensor_core/matrix_unit.hpp"

namespace caffe::ops::tensor_core {

/// The structs of pipeline.clh, which says what the fields mean.
struct TensorMap {
  std::array<int, 4> size;
  std::array<int, 3> pitch;
  std::array<int, 4> box;
  std::array<int, 4> stride{1, 1, 1, 1};
};

struct TmaAxis {
  int size, box_bits;
  Divisor boxes;
  int origin, stride, tap_step;
  Divisor taps;
};

struct TmaGeometry {
  TmaAxis x, y, image;
  Divisor channel_blocks, inner_tiles;
  int rows_are_inner, tiles, starts_at_end;
};

struct TmaImageMaps {
  TensorMap source, weights, result, residual;
};

/// Tap j of result i reads the source at origin + i * stride + j * tap_step.
struct TmaWindow {
  Index source = 1;
  Index results = 1;
  Index taps = 1;
  Index origin = 0;
  Index stride = 1;
  Index tap_step = 1;
};

/// A convolution without groups, of a source to a result. A weight gradient has x for the one and
/// dy for the other.
struct TmaProblem {
  ConvDirection direction;
  /// 2, or 1 for integers.
  Index element_bytes;
  Index batch;
  Index source_channels;
  Index result_channels;
  TmaWindow y;
  TmaWindow x;
  bool has_residual = false;
  bool wants_moments = false;

  Index taps() const { return y.taps * x.taps; }
  /// Whether tensor maps can describe it, given tensors that start at whole chunks.
  bool fits_maps() const;
};

/// The multipliers of a work-group. Each is a program.
struct TmaTeam {
  MatrixUnit unit;
  Index warpgroups;
  Index n;

  Index m() const { return 64 * warpgroups; }
  Index threads() const { return 128 * (warpgroups + (unit == MatrixUnit::kEmulated ? 0 : 1)); }
  /// For operands of `type`, or of integers if that is kUint8.
  Specialization Specialize(DataType type, Index used_slices = 4) const;
};

/// All that is free to choose.
struct TmaChoice {
  TmaTeam team;
  /// Of a weight gradient's depth.
  Index splits = 1;

  void ForEachField(auto field) {
    field("unit", team.unit);
    field("warpgroups", team.warpgroups);
    field("n", team.n);
    field("splits", splits);
  }
  std::string ToString() const;
};

/// What follows from a choice.
class TmaPlan {
 public:
  TmaPlan(const DeviceInfo& device, const TmaProblem& problem, const TmaChoice& choice);

  TmaGeometry Geometry(bool starts_at_end = false) const;
  TensorMap SourceMap() const;
  /// For a warpgroup's 64 rows, or a warp's 16.
  TensorMap ResultMap(Index rows, Index gap = 0) const;
  /// For the weights, whose filters lie `filter_pitch` elements apart.
  TmaImageMaps ImageMaps(Index filter_pitch, Index result_gap) const;
  TensorMap WeightGradientMap() const;

  Grid grid() const { return Grid::Groups(workers(), choice_.team.threads()); }
  /// What the work-groups write their tensor maps to, in words.
  Index map_words() const { return (4 * workers() + 1) * 32; }
  /// Of one split.
  Index tiles() const { return row_tiles() * column_tiles(); }
  Index steps() const;
  Index steps_per_split() const { return CeilDiv(steps(), choice_.splits); }
  /// Of a step's four, those that a source with few channels does not leave empty.
  Index used_slices() const;
  /// 0 if the moments are not wanted, or are left to a pass of their own.
  Index moment_parts() const;

  /// By a model of the hardware, and on the same scale as TensorCoreCycles.
  double EstimateCycles() const;
  /// What reading and writing the tensors alone would take.
  double MemoryCycles() const;

 private:
  bool is_weight_gradient() const { return problem_.direction == ConvDirection::kWeightGradient; }
  void ChooseBox();
  Index boxes() const;
  Index panel_columns() const { return 128 / problem_.element_bytes; }
  Index channel_blocks() const { return CeilDiv(problem_.source_channels, panel_columns()); }
  Index row_tiles() const;
  Index column_tiles() const;
  Index workers() const;

  Index compute_units_;
  TmaProblem problem_;
  TmaChoice choice_;
  /// The pixels of a box along x, y and the images.
  std::array<Index, 3> box_{64, 1, 1};
};

/// Whether the thread's next forward launch should take its tiles from the last to the first. It
/// then begins with what the launch before left in the cache. The order changes no result but the
/// moments.
bool StartsAtEnd(const Tensor& source, const Tensor& result);

/// The choices worth trying for a problem that fits maps, the fastest first.
std::vector<TmaChoice> RankTmaChoices(const DeviceInfo& device, const TmaProblem& problem);

}  // namespace caffe::ops::tensor_core
