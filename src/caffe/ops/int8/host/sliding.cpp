// The method kSliding. A thread takes a few lines of the result at a time through all the panels,
// so that the rows which they read stay in the first cache.
#include "caffe/ops/int8/host/sliding.hpp"

#include <algorithm>
#include <numeric>
#include <vector>

#include "caffe/core/parallel.hpp"
#include "caffe/ops/int8/host/host.hpp"

namespace caffe::ops::int8::host {
namespace {

class SlidingProduct {
 public:
  SlidingProduct(const Plan& plan, const ProductCall& call)
      : plan_(plan),
        problem_(plan.problem),
        x_(call.x.host<std::uint8_t>().data()),
        packed_(std::as_bytes(call.packed.host<std::uint8_t>()).data()),
        factors_(call.factors.host<float>().data()),
        offsets_(call.offsets.host<float>().data()),
        target_(TargetOf(call)),
        padding_(problem_.columns.input * problem_.in_channels, problem_.zero_point) {}

  void Run(const Context& ctx) const {
    constexpr Index kPixelsAtOnce = 48;
    const IndexRange lines{0, problem_.batch * problem_.rows.output};
    const Index threads = ThreadsFor(problem_.pixels() * plan_.panels() * 2 * problem_.taps());
    const Index at_once = CeilDiv(kPixelsAtOnce, problem_.columns.output);
    const Index own_rows = at_once * problem_.rows.kernel;
    const Index own_pixels = at_once * problem_.columns.output;
    // The sums of a last panel that is not whole are read from within a row.
    const Index own_sums = (own_pixels + 1) * plan_.kernels.panel;
    const Tensor sums = ctx.Allocate({threads, own_sums * kWordBytes}, DataType::kUint8);
    auto* const all_sums = reinterpret_cast<std::int32_t*>(sums.host<std::uint8_t>().data());
    std::vector<const std::uint8_t*> rows(threads * (own_rows + kGap));
    std::vector<Index> pixels(threads * (own_pixels + kGap));
    ForEachPart(threads, [&](Index thread) {
      const IndexRange own = lines.Part(thread, threads);
      for (Index first = own.first; first < own.last; first += at_once) {
        const Index count = std::min(at_once, own.last - first);
        WriteLines(
            first, std::span(&rows[thread * (own_rows + kGap)], count * problem_.rows.kernel),
            std::span(&pixels[thread * (own_pixels + kGap)], count * problem_.columns.output),
            all_sums + thread * own_sums);
      }
    });
  }

 private:
  /// The entries that keep two threads' lists out of one cache line.
  static constexpr Index kGap = 8;

  const std::uint8_t* RowOf(Index line, Index tap) const {
    const Axis& axis = problem_.rows;
    const Index y = line % axis.output * axis.stride - axis.pad + tap * axis.dilation;
    if (y < 0 || y >= axis.input) return padding_.data();
    return x_ + (line / axis.output * axis.input + y) * std::ssize(padding_);
  }

  /// As many lines, from `first` on, as `rows` and `pixels` have room for.
  void WriteLines(Index first, std::span<const std::uint8_t*> rows, std::span<Index> pixels,
                  std::int32_t* sums) const {
    const Kernels& kernels = plan_.kernels;
    const Axis& across = problem_.columns;
    const Index channels = problem_.in_channels;
    for (Index i = 0; i < std::ssize(rows); ++i) {
      rows[i] = RowOf(first + i / across.kernel, i % across.kernel);
    }
    std::iota(pixels.begin(), pixels.end(), first * across.output);
    Lines lines{.taps = across.kernel,
                .stride = across.stride,
                .rows = rows,
                .pitch = channels,
                .pad = across.pad,
                .inputs = across.input,
                .outputs = across.output,
                .zero_point = problem_.zero_point,
                .panel = packed_,
                .sums = sums};
    const Index panel_bytes = plan_.panel_bytes();
    for (Index filter = 0; filter < channels; filter += kernels.panel, lines.panel += panel_bytes) {
      const Index count = std::min(kernels.panel, channels - filter);
      const Index overlap = kernels.panel - count;
      lines.channel = filter - overlap;
      kernels.slide(lines);
      kernels.finish(sums + overlap, pixels, {filter, count, channels, factors_, offsets_},
                     target_);
    }
  }

  const Plan& plan_;
  const Problem& problem_;
  const std::uint8_t* const x_;
  const std::byte* const packed_;
  const float* const factors_;
  const float* const offsets_;
  const Target target_;
  /// A row of zero points.
  const std::vector<std::uint8_t> padding_;
};

}  // namespace

void ConvolveBySliding(const Context& ctx, const Plan& plan, const ProductCall& call) {
  SlidingProduct(plan, call).Run(ctx);
}

}  // namespace caffe::ops::int8::host
