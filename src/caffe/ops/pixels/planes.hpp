// The loops over pixels that every sample of a data layer goes through. All run on the calling
// thread, and no two arrays overlap.
#pragma once

#include <cstdint>
#include <vector>

#include "caffe/base/shape.hpp"

namespace caffe::ops {

/// From `count` interleaved pixels of three bytes to three planes.
void SplitTriples(const std::uint8_t* pixels, Index count, std::uint8_t* first,
                  std::uint8_t* second, std::uint8_t* third);

/// to[i] = from[count - 1 - i]
void CopyReversed(const std::uint8_t* from, Index count, std::uint8_t* to);

/// to[i] = (from[i] - mean) * factor
void NormalizeRun(const std::uint8_t* from, Index count, float mean, float factor, float* to);
void NormalizeRun(const std::uint8_t* from, Index count, double mean, double factor, double* to);

/// A filter along one axis: output i is the sum over k < count of
/// weights[i * count + k] * input[first[i] + k]. `first` never falls.
struct Taps {
  Index outputs() const { return std::ssize(first); }
  /// How many inputs are read, from first[0] on.
  int reach() const { return first.back() + count - first.front(); }

  int count = 0;
  std::vector<int> first;
  std::vector<float> weights;
};

/// Filters down the columns and then along the rows, in floats, into a dense plane. `from` points
/// to the first pixel that the taps read. Bytes are rounded, and saturate.
void FilterPlane(const std::uint8_t* from, Index pitch, const Taps& down, const Taps& across,
                 std::uint8_t* to);
void FilterPlane(const float* from, Index pitch, const Taps& down, const Taps& across, float* to);

}  // namespace caffe::ops
