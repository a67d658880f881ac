// How the work-groups of a fused recurrence share out units and streams. sequence.clh says what a
// block, a tile, a slice and a fragment are.
#pragma once

#include <string>
#include <vector>

#include "caffe/ops/recurrent/recurrence.hpp"

namespace caffe::ops {

/// Forward, a step multiplies h by W. Backward, it multiplies the gradient of z by its transpose.
enum class Sweep { kForward, kBackward };

struct SequenceTiling {
  static constexpr Index kBlockUnits = 16;
  static constexpr Index kTileStreams = 8;
  static constexpr Index kWarpItems = 32;
  /// Of a fragment, and of one slice of a tile.
  static constexpr Index kFragmentBytes = 512;

  /// Whether NVIDIA's matrix unit multiplies. Then groups also wait for each other between steps.
  bool on_matrix_unit = false;
  // What a work-group has:
  Index blocks = 1;
  Index tiles = 1;
  Index warps = 1;
  // What each of its warps has:
  Index slices = 1;
  Index held = 0;    ///< Fragments in registers.
  Index staged = 0;  ///< Fragments in local memory. The rest are read again at every step.
  Index batch = 1;   ///< Slices of mail that it reads at once.
  // What a launch has:
  Index unit_groups = 1;
  Index stream_groups = 1;
  Index steps = 1;

  /// What a step of all streams should take, over its time with a separate product.
  double relative_time = 1;

  Index items() const { return kWarpItems * warps; }
  Index streams_in_launch() const { return stream_groups * tiles * kTileStreams; }
  /// "mma 32x16": a group's units and streams.
  std::string ToString() const;
};

/// The fragments that one block's weights have in a slice.
Index FragmentsOfBlock(Cell cell, Sweep sweep);

/// The elements that a stream passes from step to step.
Index MailDepth(const Recurrence& recurrence, Sweep sweep);

/// All that suit the device, the fastest first. None for double.
std::vector<SequenceTiling> RankSequenceTilings(const Context& ctx, const Recurrence& recurrence,
                                                Sweep sweep);

}  // namespace caffe::ops
