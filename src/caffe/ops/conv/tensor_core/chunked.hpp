#pragma once

#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops::tensor_core {

/// A problem restated in two dimensions so that every operand can be copied in 16-byte chunks.
///
/// Channels that do not fill whole chunks are padded with zeros, in scratch copies. An image with
/// few channels is padded less by first *folding* as many pixels of a row as the stride passes over
/// into one pixel, and the filter alike: 7 taps of 3 channels at stride 2 become 4 taps of 6.
class ChunkedProblem {
 public:
  explicit ChunkedProblem(const ConvCall& call);

  const ConvAxis& y() const { return y_; }
  const ConvAxis& x() const { return x_; }
  /// Of one group, padded.
  Index in_channels() const { return RoundUp(in_piece_, chunk_); }
  Index out_channels() const { return RoundUp(out_piece_, chunk_); }
  Index taps() const { return y_.kernel * x_.kernel; }
  bool is_pointwise() const;

  /// Each returns its operand if that needs no change.
  Tensor Input(const Context& ctx, const Tensor& x) const;
  Tensor Weights(const Context& ctx, const Tensor& w) const;
  Tensor OutputGradient(const Context& ctx, const Tensor& dy) const;

  /// Float weights rounded to TF32, and for a data gradient with the filters innermost.
  Tensor RoundedWeights(const Context& ctx, const Tensor& w, bool transposed) const;

  /// Whether a weight gradient of this problem is laid out as that of the original.
  bool keeps_weights() const { return fold_ == 1 && in_piece_ % chunk_ == 0; }
  /// Stores such a gradient as the original problem's.
  void RestoreWeightGradient(const Context& ctx, const Tensor& padded, const Destination& dw) const;

 private:
  /// Lines of `length` elements, each cut into `pieces` of `piece` that start `shift` early.
  struct Cut {
    Index length;
    Index piece;
    Index pieces;
    Index shift = 0;
  };

  Cut WeightCut() const;
  Tensor Pad(const Context& ctx, const Tensor& tensor, const Cut& cut) const;

  Index chunk_;
  Index in_piece_;
  Index out_piece_;
  Index fold_ = 1;
  ConvAxis y_;
  ConvAxis x_;
  ConvAxis unfolded_x_;
};

}  // namespace caffe::ops::tensor_core
