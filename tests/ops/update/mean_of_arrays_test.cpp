#include "caffe/ops/update/mean_of_arrays.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

namespace caffe::testing {
namespace {

template <typename To, typename From>
std::vector<To> ConvertedOnHost(std::vector<From> values, DataType from, DataType to) {
  std::vector<To> result(values.size());
  auto* const source = reinterpret_cast<std::byte*>(values.data());
  auto* const target = reinterpret_cast<std::byte*>(result.data());
  ops::MeanOfArrays(std::ssize(values), {{&source, 1}, from}, {{&target, 1}, to});
  return result;
}

struct SixteenBitFormat {
  DataType type;
  int fraction_bits;
  int bias;

  int infinity() const { return 0x7fff >> fraction_bits << fraction_bits; }
  /// By IEEE 754's formula, which also gives the next power of two for infinity().
  double ValueOf(int bits) const {
    const int exponent = bits >> fraction_bits;
    const int significand = bits % (1 << fraction_bits) + (exponent > 0 ? 1 << fraction_bits : 0);
    return std::ldexp(significand, std::max(exponent, 1) - bias - fraction_bits);
  }
};

constexpr SixteenBitFormat kSixteenBitFormats[] = {{DataType::kHalf, 10, 15},
                                                   {DataType::kBFloat16, 7, 127}};

TEST(MeanOfArraysTest, WidensAndRoundsEverySixteenBitNumber) {
  for (const SixteenBitFormat& format : kSixteenBitFormats) {
    // From the smallest that is a normal float, which a CPU may not flush to zero.
    const int first = format.type == DataType::kHalf ? 1 : 1 << format.fraction_bits;
    std::vector<std::uint16_t> all;
    std::vector<float> exact;
    std::vector<float> between;
    std::vector<std::uint16_t> rounded;
    for (int bits = first; bits < format.infinity(); ++bits) {
      const int sign = bits % 3 == 0 ? 0x8000 : 0;
      const float factor = sign == 0 ? 1 : -1;
      const auto middle = static_cast<float>((format.ValueOf(bits) + format.ValueOf(bits + 1)) / 2);
      all.push_back(sign | bits);
      exact.push_back(factor * static_cast<float>(format.ValueOf(bits)));
      between.insert(between.end(), {factor * std::nextafter(middle, 0.0F), factor * middle,
                                     factor * std::nextafter(middle, INFINITY)});
      for (const int step : {0, bits % 2, 1}) rounded.push_back(sign | (bits + step));
    }
    EXPECT_EQ(ConvertedOnHost<float>(all, format.type, DataType::kFloat), exact);
    EXPECT_EQ(ConvertedOnHost<std::uint16_t>(between, DataType::kFloat, format.type), rounded);
  }
}

TEST(MeanOfArraysTest, KeepsInfinitiesAndNaNs) {
  for (const SixteenBitFormat& format : kSixteenBitFormats) {
    const std::vector<float> back = ConvertedOnHost<float>(
        ConvertedOnHost<std::uint16_t>(std::vector<float>{INFINITY, -3.4e38F, NAN, 0},
                                       DataType::kFloat, format.type),
        format.type, DataType::kFloat);
    EXPECT_EQ(back[0], INFINITY);
    EXPECT_EQ(back[1], -INFINITY);
    EXPECT_TRUE(std::isnan(back[2]));
    EXPECT_EQ(back[3], 0);
  }
}

}  // namespace
}  // namespace caffe::testing
