// Where the taps of a filter fall on a row-major plane: the indexing behind im2col, in any rank.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "caffe/ops/conv/conv.hpp"

namespace caffe::ops {

/// Neighbouring output pixels for which one tap falls inside the input.
struct WindowRun {
  Index tap;
  Index pixel;   ///< The first of them, counted from the start of its band.
  Index source;  ///< What that one reads; the others follow at the innermost stride.
  Index length;
};

/// Output pixels [first, first + pixels).
struct WindowBand {
  Index first;
  Index pixels;
  std::vector<WindowRun> runs;
};

struct Windows {
  /// Cuts the output into bands of at most `band_pixels`.
  Windows(std::span<const ConvAxis> axes, Index band_pixels);

  /// im2col: writes a matrix of (planes * taps) x band.pixels.
  template <typename T>
  void Gather(const WindowBand& band, Index planes, const T* input, T* columns) const {
    for (Index plane = 0; plane < planes; ++plane, input += inputs, columns += taps * band.pixels) {
      if (is_padded) std::fill_n(columns, taps * band.pixels, T{0});
      for (const WindowRun& run : band.runs) {
        T* to = columns + run.tap * band.pixels + run.pixel;
        ForEach(run, [&](Index i, Index source) { to[i] = input[source]; });
      }
    }
  }

  /// col2im: adds each element of such a matrix to the input that it came from.
  template <typename T>
  void Scatter(const WindowBand& band, Index planes, const T* columns, T* input) const {
    for (Index plane = 0; plane < planes; ++plane, input += inputs, columns += taps * band.pixels) {
      for (const WindowRun& run : band.runs) {
        const T* from = columns + run.tap * band.pixels + run.pixel;
        ForEach(run, [&](Index i, Index source) { input[source] += from[i]; });
      }
    }
  }

  /// Calls `action(i, source)` for the i-th pixel of `run`. The calls must be independent.
  template <typename Action>
  void ForEach(const WindowRun& run, Action action) const {
    const Index first = run.source;
    const Index length = run.length;
    if (stride == 1) {
#pragma omp simd
      for (Index i = 0; i < length; ++i) action(i, first + i);
    } else {
      for (Index i = 0; i < length; ++i) action(i, first + i * stride);
    }
  }

  Index inputs = 1;   ///< Pixels in a plane of the input.
  Index outputs = 1;  ///< Pixels in a plane of the output.
  Index taps = 1;
  Index stride = 1;  ///< Of the innermost axis.
  bool is_padded = false;
  std::vector<WindowBand> bands;
};

}  // namespace caffe::ops
