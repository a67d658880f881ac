#include "caffe/ops/conv/host/windows.hpp"

#include <optional>

namespace caffe::ops {
namespace {

/// The row of the input that a tap reads for a row of the output; nothing if that is padding.
/// Rows and taps are flat indices over `outer_axes`.
std::optional<Index> SourceRowOfTap(std::span<const ConvAxis> outer_axes, Index row, Index tap) {
  Index source = 0;
  Index pitch = 1;
  for (size_t i = outer_axes.size(); i-- > 0;) {
    const ConvAxis& axis = outer_axes[i];
    const Index at =
        row % axis.output() * axis.stride - axis.pad + tap % axis.kernel * axis.dilation;
    if (at < 0 || at >= axis.input) return std::nullopt;
    source += at * pitch;
    pitch *= axis.input;
    row /= axis.output();
    tap /= axis.kernel;
  }
  return source;
}

void FindRunsOfBand(std::span<const ConvAxis> axes, Index taps, WindowBand& band) {
  const ConvAxis inner = axes.empty() ? ConvAxis{} : axes.back();
  const std::span outer_axes = axes.first(axes.empty() ? 0 : axes.size() - 1);
  const Index width = inner.output();
  for (Index tap = 0; tap < taps; ++tap) {
    const Index origin = tap % inner.kernel * inner.dilation - inner.pad;
    const Index first_inside = CeilDiv(std::max<Index>(-origin, 0), inner.stride);
    const Index end_inside = CeilDiv(std::max<Index>(inner.input - origin, 0), inner.stride);
    for (Index row = band.first / width; row * width < band.first + band.pixels; ++row) {
      const Index start = row * width - band.first;
      const Index first = std::max(first_inside, -start);
      const Index end = std::min({end_inside, width, band.pixels - start});
      const std::optional<Index> source_row = SourceRowOfTap(outer_axes, row, tap / inner.kernel);
      if (!source_row || first >= end) continue;
      band.runs.push_back({tap, start + first,
                           *source_row * inner.input + first * inner.stride + origin, end - first});
    }
  }
}

}  // namespace

Windows::Windows(std::span<const ConvAxis> axes, Index band_pixels) {
  for (const ConvAxis& axis : axes) {
    inputs *= axis.input;
    outputs *= axis.output();
    taps *= axis.kernel;
    stride = axis.stride;
    is_padded = is_padded || axis.pad > 0;
  }
  for (Index first = 0; first < outputs; first += band_pixels) {
    bands.push_back({first, std::min(band_pixels, outputs - first), {}});
    FindRunsOfBand(axes, taps, bands.back());
  }
}

}  // namespace caffe::ops
