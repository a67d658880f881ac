// The inner loops of the fast host, over channels-last floats. They are written once, in the .inc
// files, and compiled for each instruction set. Each runs on the calling thread, and does not
// throw.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>

#include "caffe/base/shape.hpp"
#include "caffe/ops/map/formula.hpp"

namespace caffe::ops::simd {

/// `pointer + offset`, for a pointer that may be null.
template <typename T>
T* Advanced(T* pointer, Index offset) {
  return pointer == nullptr ? nullptr : pointer + offset;
}

/// A matrix with a row for each pixel and a column for each channel. It is absent if `data` is
/// null.
template <typename T>
struct Rows {
  T* data = nullptr;
  Index pitch = 0;

  T* operator[](Index row) const { return data + row * pitch; }
  Rows From(Index row, Index column = 0) const {
    return {Advanced(data, row * pitch + column), pitch};
  }
};

/// ops::Activation in float.
struct Bend {
  float slope = 1;
  float ceiling = std::numeric_limits<float>::infinity();

  bool is_identity() const { return slope == 1 && ceiling == Bend{}.ceiling; }
};

/// Where sums go: result = bend(sum * scale[column] + shift[column] + residual). All but the result
/// is optional.
struct Output {
  Rows<float> result;
  Rows<const float> residual;
  const float* scale = nullptr;
  const float* shift = nullptr;
  Bend bend;

  Output From(Index row, Index column) const {
    return {result.From(row, column), residual.From(row, column), Advanced(scale, column),
            Advanced(shift, column), bend};
  }
};

/// The rows of A that share one pass over a panel of B.
inline constexpr Index kTileRows = 6;

/// A times B. The depth is a list of runs: element i of a run, in a row of A, lies at
/// `a[row's offset + run's offset + i * step]`.
struct Product {
  const float* a;
  /// Each row's offset, or null if they are multiples of `row_pitch`.
  const Index* row_offsets = nullptr;
  Index row_pitch = 0;
  Index rows;
  std::span<const Index> run_offsets;
  Index run_length;
  Index step = 1;
  /// A row for each depth, which can be read in whole vectors.
  Rows<const float> b;
  Index columns;
  /// If not 0, B is packed: each panel of Kernels::panel columns lies this far after the last, and
  /// is fetched during the work on that one. There is room for one more at the end.
  Index panel_pitch = 0;
};

/// Winograd's F(tile x tile, taps x taps), which has side x side points. Each point is a row
/// with room for whole vectors. A panel of filters is (depth, taps, taps, panel), and each of its
/// points is (depth, panel).
struct WinogradForm {
  Index tile;
  Index taps;
  /// From side x side pixels.
  void (*transform_image)(const float* const* pixels, Index channels, Rows<float> points);
  /// From the tile x tile pixels of a result's gradient.
  void (*transform_gradient)(const float* const* pixels, Index channels, Rows<float> points);
  void (*transform_filters)(const float* filters, Index depth, Rows<float> points);
  /// Writes the first `rows` by `columns` pixels of a tile, in an image that is `width` wide.
  void (*restore_image)(Rows<const float> points, Index channels, Index rows, Index columns,
                        Index width, const Output& output);
  /// Adds to the gradients of filters.
  void (*restore_filters)(Rows<const float> points, Index depth, float* filters);

  Index side() const { return tile + taps - 1; }
  Index points() const { return side() * side(); }
};

/// Where one tap of a depthwise filter lies, in the image for a run's first pixel and in the
/// weights.
struct Tap {
  Index in_image;
  Index in_weights;
};

/// Pixels of a result that have the same taps within the image, each `step` elements further on.
struct TapRun {
  std::span<const Tap> taps;
  Index pixels;
  Index step;
  Index channels;
};

/// Some pixels of an image, by their numbers. With none, a result is 0 and a choice is -1.
struct Window {
  std::span<const Index> pixels;
  Index channels;
};

/// ops::LocalResponse across channels. `scratch` is 2 * (channels + 2 * radius) floats, at first
/// zero.
struct ChannelResponse {
  Index channels;
  Index radius;
  float bias;
  float factor;
  float power;
  float* scratch;
};

struct Kernels {
  std::string_view name;
  /// Two vectors, in floats.
  Index panel;

  void (*multiply)(const Product& product, const Output& output);
  /// sums = the sum over i of factors[i] * rows[i].
  void (*sum_scaled_rows)(std::span<const float> factors, const float* const* rows, Index columns,
                          float* sums);

  std::array<WinogradForm, 3> winograd;

  void (*depthwise)(const TapRun& run, const float* image, const float* weights,
                    const Output& output);
  /// Adds to `dweights`.
  void (*depthwise_gradient)(const TapRun& run, const float* image, Rows<const float> dy,
                             float* dweights);

  /// `chosen`, if not null, gets the numbers of the pixels.
  void (*window_maximum)(const Window& window, Rows<const float> image, float* y,
                         std::int32_t* chosen);
  void (*window_average)(const Window& window, Rows<const float> image, float divisor, float* y);
  /// Adds dy / divisor to each pixel.
  void (*spread_average)(const Window& window, const float* dy, float divisor, Rows<float> image);

  /// Each takes one pixel.
  void (*respond)(const ChannelResponse& response, const float* x, float* y);
  void (*respond_gradient)(const ChannelResponse& response, const float* x, const float* dy,
                           float* dx);

  void (*evaluate)(const PrimitiveCall<float>& call);
};

/// Those that this processor can run, the fastest first.
std::span<const Kernels* const> SupportedKernels();

/// The fastest, unless a test has chosen others.
const Kernels& ActiveKernels();
/// For tests. Weights that were packed for other kernels are packed again.
void ActivateKernels(const Kernels& kernels);

/// Vectors of 128 bits: SSE2, NEON, or whatever the compiler makes of them.
const Kernels& PortableKernels();
#ifdef __x86_64__
const Kernels& Avx2Kernels();
const Kernels& Avx512Kernels();
#endif

}  // namespace caffe::ops::simd
