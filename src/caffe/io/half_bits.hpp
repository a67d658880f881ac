// The 16-bit numbers of weights files, as floats.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace caffe::io {

/// IEEE 754's binary16.
inline float FloatOfHalfBits(std::uint16_t bits) {
  const int exponent = bits >> 10 & 0x1f;
  const auto fraction = static_cast<float>(bits & 0x3ff);
  float magnitude =
      exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 0x1f) {
    using Limits = std::numeric_limits<float>;
    magnitude = fraction == 0 ? Limits::infinity() : Limits::quiet_NaN();
  }
  return bits >> 15 != 0 ? -magnitude : magnitude;
}

inline float FloatOfBFloat16Bits(std::uint16_t bits) {
  return std::bit_cast<float>(std::uint32_t{bits} << 16);
}

}  // namespace caffe::io
