#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "caffe/ops/int8/quantization.hpp"

namespace caffe::int8 {

/// The values that a blob has had. A bin is the first 16 bits of a float, so it is under 1% wide,
/// and no range need be known beforehand.
class Histogram {
 public:
  /// Throws ConfigError for a value that is not finite.
  void Add(std::span<const float> values);

  /// With the least squared error: a few outliers are clipped, if all the others gain more by it.
  ops::int8::Quantization BestQuantization() const;

 private:
  std::vector<std::uint64_t> counts_ = std::vector<std::uint64_t>(1 << 16);
  /// Zero must be a byte, since padding is.
  float least_ = 0;
  float most_ = 0;
};

}  // namespace caffe::int8
