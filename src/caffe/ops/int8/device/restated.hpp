#pragma once

#include "caffe/ops/int8/int8.hpp"

namespace caffe::ops::int8::device {

/// As in tile.clh.
inline constexpr Index kChunkBytes = 16;
inline constexpr Index kStepBytes = 64;
inline constexpr Index kNarrowestTile = 64;

/// A problem that is not depthwise, as the kernels solve it.
///
/// - Groups are joined until their channels make whole chunks, and where that can be, their filters
///   whole tiles.
/// - Channels that still make no whole chunks are *folded*: in a copy of the source, each output
///   column gets the pixels that one row of its window reads, so that a row of taps is one tap.
///   Under a stride, a pixel of the copy also takes in the rows that the stride passes over.
class Restated {
 public:
  /// With `stores_padding`, no window reaches outside Source().
  Restated(const Problem& problem, bool stores_padding);

  const Problem& problem() const { return problem_; }
  /// The problem after joining, and before folding.
  const Problem& joined() const { return joined_; }
  /// From one row of a packed filter's taps to the next.
  Index row_bytes() const {
    return problem_.columns.kernel * problem_.group_channels() / folded_rows_;
  }
  /// From one packed filter to the next.
  Index filter_bytes() const { return RoundUp(problem_.depth(), kStepBytes); }
  /// `x` itself, or a copy.
  Tensor Source(Context& ctx, const Tensor& x) const;

 private:
  Problem joined_;
  Problem problem_;
  bool is_folded_;
  /// Of the source, in each of the copy.
  Index folded_rows_ = 1;
  bool is_copied_;
};

}  // namespace caffe::ops::int8::device
