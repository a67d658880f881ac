#include "caffe/ops/pixels/planes.hpp"

#include <algorithm>

#include "caffe/core/transpose.hpp"
#include "caffe/ops/pixels/cloned.hpp"

namespace caffe::ops {
namespace {

/// So many rows are filtered together, one in each lane of a vector.
constexpr Index kBandRows = 8;
using BandColumn = float __attribute__((vector_size(kBandRows * sizeof(float)), aligned(4)));

template <typename T>
void NormalizeAs(const std::uint8_t* from, Index count, T mean, T factor, T* to) {
#pragma omp simd
  for (Index i = 0; i < count; ++i) to[i] = (static_cast<T>(from[i]) - mean) * factor;
}

/// Takes the rows two at a time, which halves the passes over `sums`.
template <typename Pixel>
void SumRows(const Pixel* rows, Index pitch, const float* weights, int count, Index width,
             float* sums) {
  const bool is_odd = count % 2 == 1;
  if (is_odd) {
#pragma omp simd
    for (Index x = 0; x < width; ++x) sums[x] = weights[0] * static_cast<float>(rows[x]);
  } else {
    std::fill_n(sums, width, 0.0F);
  }
  for (int k = is_odd ? 1 : 0; k < count; k += 2) {
    const Pixel* const upper = rows + k * pitch;
    const Pixel* const lower = upper + pitch;
    const float a = weights[k];
    const float b = weights[k + 1];
    if (a == 0 && b == 0) continue;
#pragma omp simd
    for (Index x = 0; x < width; ++x) {
      sums[x] = sums[x] + a * static_cast<float>(upper[x]) + b * static_cast<float>(lower[x]);
    }
  }
}

void FilterBand(const float* columns, const Taps& taps, float* result) {
  const float* weights = taps.weights.data();
  const Index count = taps.count;
  const Index origin = taps.first.front();
  for (const int first : taps.first) {
    const auto* const from = reinterpret_cast<const BandColumn*>(columns) + (first - origin);
    BandColumn sum = from[0] * weights[0];
    for (Index k = 1; k < count; ++k) sum += from[k] * weights[k];
    *reinterpret_cast<BandColumn*>(result) = sum;
    result += kBandRows;
    weights += count;
  }
}

void StorePixels(const float* values, Index count, float* to) { std::copy_n(values, count, to); }

void StorePixels(const float* values, Index count, std::uint8_t* to) {
#pragma omp simd
  for (Index i = 0; i < count; ++i) {
    // NOLINTNEXTLINE(bugprone-incorrect-roundings): what is negative becomes 0 either way.
    const int rounded = static_cast<int>(values[i] + 0.5F);
    const int positive = rounded < 0 ? 0 : rounded;
    to[i] = positive > UINT8_MAX ? UINT8_MAX : positive;
  }
}

template <typename Pixel>
void FilterPlaneOf(const Pixel* from, Index pitch, const Taps& down, const Taps& across,
                   Pixel* to) {
  const Index reach = across.reach();
  const Index width = across.outputs();
  std::vector<float> scratch(2 * kBandRows * (reach + width));
  float* const rows = scratch.data();
  float* const columns = rows + kBandRows * reach;
  float* const result_columns = columns + kBandRows * reach;
  float* const result_rows = result_columns + kBandRows * width;
  for (Index top = 0; top < down.outputs(); top += kBandRows) {
    const Index height = std::min(kBandRows, down.outputs() - top);
    for (Index y = top; y < top + height; ++y) {
      SumRows(from + (down.first[y] - down.first.front()) * pitch, pitch,
              &down.weights[y * down.count], down.count, reach, rows + (y - top) * reach);
    }
    TransposeMatrix(kBandRows, reach, rows, reach, columns, kBandRows);
    FilterBand(columns, across, result_columns);
    TransposeMatrix(width, kBandRows, result_columns, kBandRows, result_rows, width);
    StorePixels(result_rows, height * width, to + top * width);
  }
}

}  // namespace

CAFFE_ALSO_FOR_AVX2 void SplitTriples(const std::uint8_t* pixels, Index count, std::uint8_t* first,
                                      std::uint8_t* second, std::uint8_t* third) {
#pragma omp simd
  for (Index i = 0; i < count; ++i) {
    first[i] = pixels[3 * i];
    second[i] = pixels[3 * i + 1];
    third[i] = pixels[3 * i + 2];
  }
}

CAFFE_ALSO_FOR_AVX2 void CopyReversed(const std::uint8_t* from, Index count, std::uint8_t* to) {
#pragma omp simd
  for (Index i = 0; i < count; ++i) to[i] = from[count - 1 - i];
}

CAFFE_ALSO_FOR_AVX2 void NormalizeRun(const std::uint8_t* from, Index count, float mean,
                                      float factor, float* to) {
  NormalizeAs(from, count, mean, factor, to);
}

void NormalizeRun(const std::uint8_t* from, Index count, double mean, double factor, double* to) {
  NormalizeAs(from, count, mean, factor, to);
}

CAFFE_ALSO_FOR_AVX2 void FilterPlane(const std::uint8_t* from, Index pitch, const Taps& down,
                                     const Taps& across, std::uint8_t* to) {
  FilterPlaneOf(from, pitch, down, across, to);
}

void FilterPlane(const float* from, Index pitch, const Taps& down, const Taps& across, float* to) {
  FilterPlaneOf(from, pitch, down, across, to);
}

}  // namespace caffe::ops
