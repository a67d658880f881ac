// Convolution on the host as im2col and BLAS. The unfolded image is cut into bands of pixels and
// slices of channels, so a thread's scratch stays in its cache and one image can occupy many.
#include <omp.h>

#include <algorithm>

#include "caffe/ops/blas/blas.hpp"
#include "caffe/ops/conv/host/conv_host.hpp"
#include "caffe/ops/conv/host/windows.hpp"

namespace caffe::ops {
namespace {

constexpr Index kUnfoldedSliceRows = 512;
constexpr Index kUnfoldedBandPixels = 512;

/// The size of the fewest equal parts of `total` that are at most `limit`.
Index EvenPartSize(Index total, Index limit) { return CeilDiv(total, CeilDiv(total, limit)); }

template <typename T>
class UnfoldedConvolution {
 public:
  UnfoldedConvolution(const Context& ctx, const ConvProblem& problem)
      : ctx_(ctx),
        problem_(problem),
        channels_(problem.in_channels / problem.groups),
        filters_(problem.out_channels / problem.groups),
        windows_(problem.axes, BandPixels(problem)),
        slice_channels_(
            EvenPartSize(channels_, std::max<Index>(kUnfoldedSliceRows / windows_.taps, 1))),
        slices_(CeilDiv(channels_, slice_channels_)),
        is_pointwise_(problem.is_pointwise()),
        scratch_size_(is_pointwise_ ? 0
                                    : slice_channels_ * windows_.taps * windows_.bands[0].pixels),
        scratch_(ctx.Allocate({omp_get_max_threads(), scratch_size_}, DataTypeOf<T>())) {}

  void AddForward(const T* x, const T* w, T* y) const {
    const Index bands = std::ssize(windows_.bands);
#pragma omp parallel for schedule(dynamic)
    for (Index task = 0; task < problem_.batch * problem_.groups * bands; ++task) {
      const WindowBand& band = windows_.bands[task % bands];
      for (Index slice = 0; slice < slices_; ++slice) {
        const Block block = BlockAt(task / bands, slice);
        BlasGemm<T>({.m = filters_, .n = band.pixels, .k = block.rows}, Filters(w, block),
                    Unfold(x, block, band), Outputs(y, block, band), true);
      }
    }
  }

  void AddDataGradient(const T* dy, const T* w, T* dx) const {
#pragma omp parallel for schedule(dynamic)
    for (Index task = 0; task < problem_.batch * problem_.groups * slices_; ++task) {
      const Block block = BlockAt(task / slices_, task % slices_);
      for (const WindowBand& band : windows_.bands) {
        const PitchedMatrix<T> columns = Columns(dx, block, band);
        BlasGemm<T>({.m = block.rows, .n = band.pixels, .k = filters_, .transpose_a = true},
                    Filters(w, block), Outputs(dy, block, band), columns, is_pointwise_);
        if (!is_pointwise_) windows_.Scatter(band, block.channels, columns.data, dx + block.x);
      }
    }
  }

  /// Slices have columns of dw to themselves. Where they are too few to keep the threads busy, the
  /// batch is dealt into shares as well, each with its own copy of dw.
  void AddWeightGradient(const T* x, const T* dy, T* dw) const {
    const Index threads = omp_get_max_threads();
    const Index parts = problem_.groups * slices_;
    const Index shares = parts >= 4 * threads ? 1 : std::min(threads, problem_.batch);
    const Index count = problem_.weight_shape().count();
    const Tensor copies = ctx_.Allocate({shares - 1, count}, DataTypeOf<T>());
    const std::span others = copies.host<T>();
    std::ranges::fill(others, T{0});
#pragma omp parallel for schedule(dynamic)
    for (Index task = 0; task < parts * shares; ++task) {
      const Index share = task % shares;
      const Index part = task / shares;
      T* sums = share == 0 ? dw : others.data() + (share - 1) * count;
      for (Index image = share; image < problem_.batch; image += shares) {
        const Block block = BlockAt(image * problem_.groups + part / slices_, part % slices_);
        for (const WindowBand& band : windows_.bands) {
          BlasGemm<T>({.m = filters_, .n = block.rows, .k = band.pixels, .transpose_b = true},
                      Outputs(dy, block, band), Unfold(x, block, band), Filters(sums, block), true);
        }
      }
    }
    for (Index start = 0; start < std::ssize(others); start += count) {
      std::transform(dw, dw + count, others.data() + start, dw, std::plus());
    }
  }

 private:
  /// One slice of one group of one image, and where it starts in each operand.
  struct Block {
    Index channels;
    Index rows;  ///< Of the unfolded slice.
    Index x;
    Index w;
    Index y;
  };

  static Index BandPixels(const ConvProblem& problem) {
    const Index pixels = problem.output_shape().count(2);
    const Index threads_per_plane = CeilDiv(omp_get_max_threads(), problem.batch * problem.groups);
    return EvenPartSize(pixels, std::min(kUnfoldedBandPixels, CeilDiv(pixels, threads_per_plane)));
  }

  /// `plane` is image * groups + group.
  Block BlockAt(Index plane, Index slice) const {
    const Index first = slice * slice_channels_;
    const Index channels = std::min(slice_channels_, channels_ - first);
    return {channels, channels * windows_.taps, (plane * channels_ + first) * windows_.inputs,
            (plane % problem_.groups * filters_ * channels_ + first) * windows_.taps,
            plane * filters_ * windows_.outputs};
  }

  template <typename Element>
  PitchedMatrix<Element> Filters(Element* w, const Block& block) const {
    return {w + block.w, channels_ * windows_.taps};
  }

  template <typename Element>
  PitchedMatrix<Element> Outputs(Element* y, const Block& block, const WindowBand& band) const {
    return {y + block.y + band.first, windows_.outputs};
  }

  /// Where the unfolded block lies: in this thread's scratch, unless x is its own unfolding.
  template <typename Element>
  PitchedMatrix<Element> Columns(Element* x, const Block& block, const WindowBand& band) const {
    if (is_pointwise_) return {x + block.x + band.first, windows_.inputs};
    return {ThreadScratch(), band.pixels};
  }

  PitchedMatrix<const T> Unfold(const T* x, const Block& block, const WindowBand& band) const {
    if (!is_pointwise_) windows_.Gather(band, block.channels, x + block.x, ThreadScratch());
    return Columns(x, block, band);
  }

  T* ThreadScratch() const {
    return scratch_.host<T>().data() + omp_get_thread_num() * scratch_size_;
  }

  const Context& ctx_;
  const ConvProblem& problem_;
  Index channels_;  ///< Of one group.
  Index filters_;   ///< Of one group.
  Windows windows_;
  Index slice_channels_;
  Index slices_;
  bool is_pointwise_;
  Index scratch_size_;
  Tensor scratch_;
};

}  // namespace

void AddUnfoldedConvolution(const Context& ctx, const ConvCall& call) {
  WithRealType(call.result.type(), [&]<typename T>(T) {
    const UnfoldedConvolution<T> convolution(ctx, call.problem);
    const T* first = call.first.host<const T>().data();
    const T* second = call.second.host<const T>().data();
    T* result = call.result.host<T>().data();
    switch (call.direction) {
      case ConvDirection::kForward:
        return convolution.AddForward(first, second, result);
      case ConvDirection::kDataGradient:
        return convolution.AddDataGradient(first, second, result);
      case ConvDirection::kWeightGradient:
        return convolution.AddWeightGradient(first, second, result);
    }
  });
}

}  // namespace caffe::ops
