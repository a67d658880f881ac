#include "caffe/ops/conv/fast_host/sliced_chain.hpp"

#include <algorithm>
#include <optional>

#include "caffe/ops/conv/fast_host/direct.hpp"
#include "caffe/ops/conv/fast_host/sliding.hpp"

namespace caffe::ops {
namespace {

/// A slice of an image, in floats. Two stay in the second cache.
constexpr Index kLargestSlice = 40 << 10;
/// With fewer channels, adding up the slices' products would cost too much.
constexpr Index kNarrowestSlice = 96;

Index PixelsOfInput(const ConvProblem& middle) {
  return middle.axes.front().input * middle.axes.back().input;
}

class SlicedRun {
 public:
  SlicedRun(const Context& ctx, std::span<const ConvCall> calls)
      : x_(FloatsOf(calls[0].first)),
        expansion_(ctx, calls[0]),
        depthwise_(ctx, calls[1]),
        expanded_(OutputOf(calls[0])),
        filtered_(OutputOf(calls[1])),
        inputs_(PixelsOfInput(calls[1].problem)),
        outputs_(depthwise_.down().output() * depthwise_.across().output()),
        widest_(std::min(kLargestSlice / inputs_ / panel_, panels()) * panel_) {
    if (calls.size() > 2) {
      projection_.emplace(ctx, calls[2]);
      projected_ = OutputOf(calls[2]);
    }
  }

  void Run(const Context& ctx, Index threads) const {
    const Index sums_size = projection_ ? SpreadPitch(outputs_ * projection_->columns()) : 0;
    const Index own_size = sums_size + SpreadPitch((inputs_ + outputs_) * widest_);
    const Tensor memory = ctx.Allocate({threads, own_size}, DataType::kFloat);
    const simd::Rows<float> scratch{FloatsOf(memory), own_size};
    ForEachPart(threads, [&](Index part) {
      const IndexRange own = IndexRange{0, panels()}.Part(part, threads);
      const Index last = std::min(own.last * panel_, expansion_.columns());
      SlidingConvolution::Addresses addresses = depthwise_.NewAddresses();
      for (Index first = own.first * panel_; first < last; first += widest_) {
        const IndexRange slice{first, std::min(first + widest_, last)};
        float* const expanded = scratch[part] + sums_size;
        float* const filtered = expanded + inputs_ * widest_;
        Expand(slice, expanded);
        Filter(slice, expanded, addresses, filtered);
        if (projection_) Project(slice, filtered, first > own.first * panel_, scratch[part]);
      }
    });
    if (!projection_) return;
    ForEachPart(threads, [&](Index part) {
      FinishProjection(IndexRange{0, outputs_}.Part(part, threads), scratch, threads);
    });
  }

 private:
  static constexpr Index kWholeRow[] = {0};

  Index panels() const { return CeilDiv(expansion_.columns(), panel_); }

  static simd::Product RowsTimes(const float* a, Index rows, Index depth) {
    return {
        .a = a, .row_pitch = depth, .rows = rows, .run_offsets = kWholeRow, .run_length = depth};
  }

  // NOLINTNEXTLINE(readability-non-const-parameter): Output writes it.
  void Expand(IndexRange slice, float* to) const {
    simd::Output output = expanded_.From(0, slice.first);
    output.result = {to, slice.size()};
    expansion_.Multiply(RowsTimes(x_, inputs_, expansion_.inputs()), 0, slice, output);
  }

  /// Into `to` if a projection follows, and else into the result.
  void Filter(IndexRange slice, const float* expanded, SlidingConvolution::Addresses& addresses,
              float* to) const {  // NOLINT(readability-non-const-parameter): Output writes it.
    const ConvAxis& down = depthwise_.down();
    const ConvAxis& across = depthwise_.across();
    simd::Output output = filtered_.From(0, slice.first);
    if (projection_) output.result = {to, slice.size()};
    for (Index line = 0; line < down.output(); ++line) {
      depthwise_.WriteLine(line, slice, {expanded, across.input * slice.size()}, down.input,
                           addresses, output.From(line * across.output(), 0));
    }
  }

  // NOLINTNEXTLINE(readability-non-const-parameter): Output writes it.
  void Project(IndexRange slice, const float* filtered, bool adds, float* sums) const {
    const Index columns = projection_->columns();
    projection_->Multiply(RowsTimes(filtered, outputs_, slice.size()), 0, {0, columns},
                          {{sums, columns}, {adds ? sums : nullptr, columns}}, slice.first);
  }

  /// Each row of `sums` starts with those of one part.
  void FinishProjection(IndexRange pixels, simd::Rows<float> sums, Index parts) const {
    const simd::Kernels& kernels = simd::ActiveKernels();
    const Index columns = projection_->columns();
    float* const total = sums[0] + pixels.first * columns;
    for (Index part = 1; part < parts; ++part) {
      kernels.finish({total + part * sums.pitch, columns}, pixels.size(), columns,
                     {{total, columns}, {total, columns}});
    }
    kernels.finish({total, columns}, pixels.size(), columns, projected_.From(pixels.first, 0));
  }

  const float* x_;
  Index panel_ = simd::ActiveKernels().panel;
  PackedFilters expansion_;
  SlidingConvolution depthwise_;
  std::optional<PackedFilters> projection_;
  simd::Output expanded_;
  simd::Output filtered_;
  simd::Output projected_;
  /// The pixels before the depthwise convolution, and after it.
  Index inputs_;
  Index outputs_;
  /// The most channels of a slice.
  Index widest_;
};

}  // namespace

bool IsWorthSlicing(const ConvProblem& expansion, const ConvProblem& middle) {
  const Index pixels = PixelsOfInput(middle);
  return expansion.is_pointwise() && expansion.groups == 1 && expansion.in_channels > 0 &&
         middle.batch == 1 && pixels > 0 && pixels * kNarrowestSlice <= kLargestSlice &&
         HasSlicesFor(middle, 2);
}

bool HasSlicesFor(const ConvProblem& middle, Index threads) {
  return threads > 1 && middle.in_channels >= threads * kNarrowestSlice;
}

void ConvolveInSlices(const Context& ctx, std::span<const ConvCall> calls, Index threads) {
  SlicedRun(ctx, calls).Run(ctx, threads);
}

}  // namespace caffe::ops
