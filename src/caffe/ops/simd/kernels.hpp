// The inner loops of the fast host, over channels-last floats. They are written once, in the .inc
// files, and compiled for each instruction set. Each runs on the calling thread, and does not
// throw.
#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string_view>

#include "caffe/base/shape.hpp"
#include "caffe/ops/map/formula.hpp"

namespace caffe::ops {
enum class Cell;
}  // namespace caffe::ops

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
struct Relu {
  float slope = 1;
  float ceiling = std::numeric_limits<float>::infinity();
};

/// y = factor * curve(t), or factor * x * curve(t), where t = cubic * x^3 + slope * x + offset.
/// Sigmoid, Swish, their hard forms and both forms of GELU are such.
struct Gate {
  enum class Curve {
    kLogistic,  ///< 1 / (1 + exp(-t)). It alone takes a cubic term.
    kErf,       ///< 1 + erf(t)
    kClamp,     ///< min(max(t, low), high)
  };

  Curve curve = Curve::kLogistic;
  bool multiplies_x = false;
  float factor = 1;
  float cubic = 0;
  float slope = 1;
  float offset = 0;
  float low = 0;
  float high = 1;
};

/// Where sums go: result = gate(relu(sum * scale[column] + shift[column] + residual)). All but the
/// result is optional.
struct Output {
  Rows<float> result;
  Rows<const float> residual;
  const float* scale = nullptr;
  const float* shift = nullptr;
  Relu relu;
  std::optional<Gate> gate;

  Output From(Index row, Index column) const {
    return {result.From(row, column),
            residual.From(row, column),
            Advanced(scale, column),
            Advanced(shift, column),
            relu,
            gate};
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
  /// is fetched during the work on earlier ones. There is room for one more at the end.
  Index panel_pitch = 0;
  /// Whether as many rows again follow these in A, and are next. They are then fetched too.
  bool is_followed = false;
  /// Whether B is known to be in the cache, with little else to read or write. Nothing need then be
  /// fetched.
  bool is_cached = false;

  const float* RowOfA(Index row) const {
    return a + (row_offsets != nullptr ? row_offsets[row] : row * row_pitch);
  }
};

/// With fewer, each sum of Kernels::multiply_sparse would wait for its last term.
inline constexpr int kFewestSparsePanels = 3;

/// A times the transpose of B, which are read as they lie.
struct DotProducts {
  Rows<const float> a;
  Index rows;
  Rows<const float> b;
  Index columns;
  Index depth;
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

/// The results that share a pass over a row. The sides of most images are multiples of it.
inline constexpr int kSlidingTile = 7;
/// Only filters of this width may have groups of several channels.
inline constexpr int kGroupedTaps = 3;

/// A line of the result of a convolution that has as many filters as channels.
struct SlidingLine {
  /// For each row of the filters, the addresses of the pixels that it slides along, or of zeros.
  /// There are enough for whole tiles of results.
  Rows<const float* const> pixels;
  Index rows;
  /// (vector of channels, turn, row, tap, lane), from the first of these rows on.
  const float* weights;
  Index results;
  Index channels;
  /// The channels of a group: a power of two, within a vector. There is a turn for each, with
  /// weights that lie `turn_pitch` further on. In turn t, channel i of a group adds to its channel
  /// (i + t + 1) mod `group`.
  Index group = 1;
  Index turn_pitch = 0;
};

/// A loop for one width of filter and one stride, which loads each pixel once for all its taps.
struct SlidingForm {
  Index taps;
  Index stride;
  void (*convolve)(const SlidingLine& line, const Output& output);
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

/// A softmax is exp(x - shift) * factor. If all x are -infinity, the factor is infinite.
struct SoftmaxTerms {
  float shift;
  float factor;
};

/// ops::RowNorm for a row of `length` values. The factors and the offsets are optional.
struct RowScaling {
  Index length;
  bool centres;
  double epsilon;
  const float* factors;
  const float* offsets;
};

/// ops::StepCell for one stream, without limits. All that may be absent there may be null.
struct CellStep {
  Index hidden;
  float cont;
  const float* input;
  /// A GRU's lacks the last gate.
  const float* recurrent;
  const float* constant;
  const float* previous_c;
  float* gates;
  float* c;
  float* h;
};

struct Kernels {
  std::string_view name;
  /// Two vectors, in floats.
  Index panel;

  void (*multiply)(const Product& product, const Output& output);
  /// Stores sums that were made elsewhere.
  void (*finish)(Rows<const float> sums, Index rows, Index columns, const Output& output);
  void (*dot_rows)(const DotProducts& dots, Rows<float> c, bool add);
  /// Copies a B to (panel, depth, panel's columns), and fills its last vector with zeros.
  void (*pack_panels)(Rows<const float> b, Index depth, Index columns, float* panels);
  /// sums = the sum over i of factors[i] * rows[i].
  void (*sum_scaled_rows)(std::span<const float> factors, const float* const* rows, Index columns,
                          float* sums);

  std::array<WinogradForm, 3> winograd;

  void (*depthwise)(const TapRun& run, const float* image, const float* weights,
                    const Output& output);
  /// Adds to `dweights`.
  void (*depthwise_gradient)(const TapRun& run, const float* image, Rows<const float> dy,
                             float* dweights);

  std::array<SlidingForm, 5> sliding;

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

  /// Writes the pixels [first, last) of a table of ops::AxisTaps to `y`, from its start on.
  void (*resample)(const float* table, Index first, Index last, Index channels, const float* x,
                   float* y);

  /// In these three, y may be x.
  SoftmaxTerms (*softmax_row)(const float* x, Index length, float* y);
  void (*softmax_columns)(Rows<const float> x, Index rows, Index columns, Rows<float> y);
  /// `statistics` gets the mean and the inverse deviation.
  void (*normalize_row)(const RowScaling& scaling, const float* x, float* y, float* statistics);

  void (*advance_cells)(Cell cell, const CellStep& step);

  void (*evaluate)(const PrimitiveCall<float>& call);
  void (*apply_gate)(const Gate& gate, Rows<const float> x, Index rows, Index columns,
                     Rows<float> y);

  /// Gives the values of `multiply`, in a time that grows with the elements of A that are not zero.
  /// B is packed and finite, with at least kFewestSparsePanels, and A's step is 1. Null where it
  /// does not pay.
  void (*multiply_sparse)(const Product& product, const Output& output);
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
