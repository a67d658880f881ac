// Depthwise convolution, and that of groups within a vector, for the usual filters and strides.
#pragma once

#include <vector>

#include "caffe/ops/conv/fast_host/operands.hpp"

namespace caffe::ops {

/// For a call that HostSliding() accepts. A *line* is a row of the result.
class SlidingConvolution {
 public:
  /// Whether it takes a forward call of this problem.
  static bool Takes(const ConvProblem& problem);

  SlidingConvolution(const Context& ctx, const ConvCall& call);

  const ConvAxis& down() const { return down_; }
  const ConvAxis& across() const { return across_; }

  /// What one thread needs for WriteLine.
  using Addresses = std::vector<const float*>;
  Addresses NewAddresses() const { return Addresses(down_.kernel * addresses_in_a_row_); }

  /// Writes a line of an image to `output`. Row r of the image is `ring[r % ring_rows]`.
  void WriteLine(Index line, simd::Rows<const float> ring, Index ring_rows, Addresses& addresses,
                 const simd::Output& output) const {
    WriteLine(line, {0, channels_}, ring, ring_rows, addresses, output);
  }
  /// The same for some channels, which start at a vector. The image has no others, and `output`
  /// starts at them.
  void WriteLine(Index line, IndexRange channels, simd::Rows<const float> ring, Index ring_rows,
                 Addresses& addresses, const simd::Output& output) const;

 private:
  SlidingConvolution(const Context& ctx, const ConvCall& call, const ConvProblem& problem);
  Tensor Pack(const Context& ctx, const ConvCall& call) const;
  /// Of the pixels that a row of the filters meets, from column `first` on.
  void ListPixels(simd::Rows<const float> pixels, Index first, const float** addresses) const;

  ConvAxis down_;
  ConvAxis across_;
  Index channels_;
  Index group_;
  Index lanes_ = simd::ActiveKernels().panel / 2;
  const simd::SlidingForm& form_;
  Index addresses_in_a_row_;
  std::vector<float> zeros_;
  Tensor weights_;
};

}  // namespace caffe::ops
