// How the fast host's algorithms see a call's operands.
#pragma once

#include <optional>
#include <vector>

#include "caffe/core/parallel.hpp"
#include "caffe/ops/conv/algorithm.hpp"
#include "caffe/ops/simd/kernels.hpp"

namespace caffe::ops {

inline float* FloatsOf(const Tensor& tensor) { return tensor.host<float>().data(); }

/// The elements of one filter for one channel.
Index TapsOf(const ConvProblem& problem);

/// About how long the call takes one core, for ThreadsFor.
Index CyclesOf(const ConvCall& call);

/// A pitch for rows of `columns` floats that is an odd number of cache lines, so that the rows fall
/// into different sets. Whole vectors fit.
constexpr Index SpreadPitch(Index columns) { return (CeilDiv(columns, 16) | 1) * 16; }

/// The result and the epilogue of a forward call or a data gradient.
simd::Output OutputOf(const ConvCall& call);

/// Dense memory for the sums of an algorithm that has no epilogue of its own: the result, if that
/// will do.
class PlainSums {
 public:
  PlainSums(const Context& ctx, const ConvCall& call);

  const Tensor& tensor() const { return sums_; }
  float* data() const { return FloatsOf(sums_); }
  /// Applies the epilogue, and leaves the values in the result.
  void Finish() const;

 private:
  const ConvCall& call_;
  Tensor sums_;
  bool is_result_;
};

/// sums = the sum of the rows of `parts`, in their order.
void AddParts(const Tensor& parts, float* sums);

/// The forward convolution that gives a call's result. That of a data gradient has the channels
/// exchanged and the filters mirrored, and exists only without strides.
std::optional<ConvProblem> AsForwardProblem(const ConvCall& call);

/// Copies the filters of that convolution for one panel of a group's output channels, and zeros for
/// channels past the last. They go to `to[input channel * channel_pitch + tap * tap_pitch + i]`.
void GatherFilters(const ConvCall& call, Index group, IndexRange outputs, float* to,
                   Index channel_pitch, Index tap_pitch);

/// Images with the padding stored, so that every pixel's patch lies at the same offsets from its
/// corner. A patch is `run_offsets` runs of `run_length` floats, which go by tap and then by
/// channel.
class Patches {
 public:
  Patches(const Context& ctx, const ConvProblem& problem, const Tensor& images);

  /// Of the first pixel, for one group.
  const float* corner(Index group) const;
  /// The offset from there of the corner of each of these pixels of the result.
  void Locate(IndexRange pixels, Index* offsets) const;

  std::span<const Index> run_offsets() const { return run_offsets_; }
  Index run_length() const { return run_length_; }

 private:
  void Pad(const Context& ctx);

  const ConvProblem& problem_;
  Tensor images_;
  /// Of the stored images: from one image to the next, then along each axis.
  std::vector<Index> pitches_;
  std::vector<Index> outputs_;
  std::vector<Index> run_offsets_ = {0};
  Index run_length_;
};

/// A matrix product's result, cut into a block for each thread so that they read the least.
class ProductGrid {
 public:
  /// Give the `depth` if the rows are pixels, of images that the steps before and after share out
  /// by lines. A thread that has the same pixels finds them in its own cache.
  ProductGrid(Index rows, Index columns, Index threads, Index depth = 0);

  Index parts() const { return row_parts_ * column_parts_; }
  bool splits_columns() const { return column_parts_ > 1; }
  IndexRange rows(Index part) const;
  /// Starts at a panel.
  IndexRange columns(Index part) const;

 private:
  Index rows_;
  Index columns_;
  Index panel_ = simd::ActiveKernels().panel;
  Index row_parts_ = 1;
  Index column_parts_ = 1;
};

/// Calls `body(block)` for blocks of nearly equal size, and at most `most`, that make up `range`.
template <typename Body>
void ForEachBlock(IndexRange range, Index most, const Body& body) {
  const Index blocks = CeilDiv(range.size(), most);
  const Index size =
      blocks == 0 ? 0 : std::min(most, RoundUp(CeilDiv(range.size(), blocks), simd::kTileRows));
  for (Index first = range.first; first < range.last; first += size) {
    body(IndexRange{first, std::min(first + size, range.last)});
  }
}

}  // namespace caffe::ops
