// Convolution as one matrix product, whose rows are patches read where they lie in the image.
#pragma once

#include "caffe/ops/conv/fast_host/operands.hpp"

namespace caffe::ops {

/// The rows of such a product that stay in the second-level cache while the panels pass by.
inline constexpr Index kRowsInABlock = 10 * simd::kTileRows;

/// The filters of a forward call or a data gradient, as the right side of a product. Its depth goes
/// by tap and then by channel, and a data gradient's taps are mirrored.
class PackedFilters {
 public:
  /// Keeps no reference to the call. Filters `are_cached` if they are few and go over one line
  /// after another.
  PackedFilters(const Context& ctx, const ConvCall& call, bool are_cached = false);

  /// The channels of one group: those that are read, and those that are written.
  Index inputs() const { return inputs_; }
  Index columns() const { return columns_; }

  /// Multiplies the A of `product` by some columns of a group, from `first_depth` on. They start at
  /// a panel, and `output` starts at the first of them.
  void Multiply(simd::Product product, Index group, IndexRange columns, const simd::Output& output,
                Index first_depth = 0) const;
  /// For one tap and one group. `a` and `output` start at row and column 0.
  void MultiplyRows(simd::Rows<const float> a, IndexRange rows, IndexRange columns,
                    const simd::Output& output) const;

 private:
  Tensor Pack(const Context& ctx, const ConvCall& call) const;
  bool ShouldSkipZeros(const simd::Product& product) const;

  const simd::Kernels& kernels_ = simd::ActiveKernels();
  Index inputs_;
  Index columns_;
  Index panels_;
  Index panel_size_;
  bool are_cached_;
  Tensor weights_;
  /// Zero times an infinite weight is not zero. Only weights that are kept repay the search.
  bool are_known_finite_;
};

/// For a call that has AsForwardProblem.
class DirectConvolution {
 public:
  DirectConvolution(const Context& ctx, const ConvCall& call, bool are_filters_cached = false);

  Index columns() const { return filters_.columns(); }
  /// Writes those columns of each group. `output` starts at the first of the pixels.
  void Write(IndexRange pixels, IndexRange columns, const simd::Output& output) const;

 private:
  PackedFilters filters_;
  const float* images_;
  /// Unless the images are the left side of the product as they lie.
  ConvProblem problem_;
  std::optional<Patches> patches_;
};

}  // namespace caffe::ops
