#pragma once

#include <array>

#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops::tensor_core {

/// The struct of weight_map.clh, which says what the fields mean.
struct WeightMap {
  int tap_channels, line, lines, group_channels;
  Divisor group_filters, merged_groups, x_taps;
};

/// A call restated on three axes, so that its operands fill the 16-byte *chunks* and the tiles of a
/// matrix unit. Only the weights change their meaning; `weight_map()` leads back to the originals.
///
/// - Narrow groups are *merged* into wider ones, whose weights are zero off the diagonal.
/// - An image with few channels is *folded*: neighbouring pixels of a row become one pixel, and the
///   filter alike. At stride 2, 7 taps of 3 channels become 4 taps of 6; 3 taps of 1 become 1 of 3.
/// - Channels that still do not fill whole chunks are padded with zeros: as a kernel reads them, if
///   it can copy in pieces that small, and otherwise in a scratch copy.
class ChunkedProblem {
 public:
  struct Limits {
    /// The channels, and the filters, up to which groups are merged.
    Index group_width = 0;
    /// The smallest piece that the kernel is to copy: 4, 8 or 16.
    Index copy_bytes = 16;
  };

  /// How an operand reaches the kernel.
  struct Access {
    /// What one group has of a pixel, or one filter of a tap, in memory.
    Index run;
    /// The largest pieces in which that can be copied.
    Index copy_bytes;
    bool is_scratch;
  };

  ChunkedProblem(const ConvCall& call, const Limits& limits);

  /// z, y and x.
  const std::array<ConvAxis, 3>& axes() const { return axes_; }
  Index groups() const { return groups_; }
  /// Of one group.
  Index channels() const { return channels_; }
  Index filters() const { return filters_; }
  Index Padded(Index channels) const { return RoundUp(channels, chunk_); }
  Index taps() const { return axes_[0].kernel * axes_[1].kernel * axes_[2].kernel; }
  Index input_pixels() const;
  Index output_pixels() const;
  bool is_pointwise() const;
  bool is_volume() const { return axes_[0] != ConvAxis(); }
  /// Padding may take a tensor past what the kernels can index.
  bool fits_indices() const;

  /// These are for the operands that the call's direction has.
  Access input_access() const;
  Access weight_access() const;
  Access output_gradient_access() const;
  Tensor Input(const Context& ctx) const;
  Tensor Weights(const Context& ctx) const;
  Tensor OutputGradient(const Context& ctx) const;
  /// About what the scratch copies of x and dy take.
  double PaddingCycles() const;
  /// Float weights rounded to TF32, and for a data gradient with the filters innermost.
  Tensor RoundedWeights(const Context& ctx) const;

  WeightMap weight_map() const;
  /// Whether the padded weights of this problem are laid out as those of the original.
  bool keeps_weights() const { return !changes_weights() && channels_ % chunk_ == 0; }

 private:
  /// Lines of `length` elements, each cut into `pieces` of `piece`. The first starts `shift` early,
  /// and each `advance` after the one before.
  struct Cut {
    Index length;
    Index piece;
    Index pieces = 1;
    Index advance = 0;
    Index shift = 0;
  };

  void MergeGroups(Index width);
  void FoldPixels();
  bool changes_weights() const { return is_folded_ || groups_ != call_.problem.groups; }
  const Tensor& dy() const;
  Access AccessTo(const Tensor& tensor, Index run, bool is_changed) const;
  Tensor Pad(const Context& ctx, const Tensor& tensor, const Cut& cut) const;

  const ConvCall& call_;
  Index chunk_;
  Index least_copy_bytes_;
  std::array<ConvAxis, 3> axes_;
  ConvAxis unfolded_x_;
  Index groups_;
  Index channels_;
  Index filters_;
  bool is_folded_ = false;
};

}  // namespace caffe::ops::tensor_core
