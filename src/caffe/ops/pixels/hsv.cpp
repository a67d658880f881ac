// Written without tables or branches, so that the loops become vectors.
#include "caffe/ops/pixels/hsv.hpp"

#include <algorithm>
#include <cstdlib>

#include "caffe/ops/pixels/cloned.hpp"

namespace caffe::ops {
namespace {

constexpr int kSectorSteps = kHueSteps / 6;

int Least(int a, int b) { return a < b ? a : b; }
int Greatest(int a, int b) { return a > b ? a : b; }

/// For 0 to 2^23. Of two that are as near, the even one.
int Nearest(float value) { return static_cast<int>(value + 0x1p23F - 0x1p23F); }

/// part * scale / whole, by way of a quotient with 12 binary places. With no whole there is no
/// part.
int ScaledShare(int part, int scale, int whole) {
  const int quotient =
      Nearest(static_cast<float>(scale << 12) / static_cast<float>(whole + (whole == 0 ? 1 : 0)));
  return (part * quotient + (1 << 11)) >> 12;
}

int ValueOf(int blue, int green, int red) { return Greatest(blue, Greatest(green, red)); }
int RangeOf(int blue, int green, int red) {
  return ValueOf(blue, green, red) - Least(blue, Least(green, red));
}

int SaturationOf(int blue, int green, int red) {
  return ScaledShare(RangeOf(blue, green, red), UINT8_MAX, ValueOf(blue, green, red));
}

int HueOf(int blue, int green, int red) {
  const int value = ValueOf(blue, green, red);
  const int range = RangeOf(blue, green, red);
  const int beyond_red = value == green ? blue - red + 2 * range : red - green + 4 * range;
  const int hue = ScaledShare(value == red ? green - blue : beyond_red, kSectorSteps, range);
  return hue < 0 ? hue + kHueSteps : hue;
}

/// A channel is full within one sector of its own hue, and has faded by two.
int ChannelOf(int own_hue, int hue, int saturation, int value) {
  const int distance = kHueSteps / 2 - std::abs(std::abs(hue - own_hue) - kHueSteps / 2);
  const int fading = Least(Greatest(distance - kSectorSteps, 0), kSectorSteps);
  constexpr float kScale = 1.0F / (UINT8_MAX * kSectorSteps);
  return value - Nearest(static_cast<float>(value * saturation * fading) * kScale);
}

}  // namespace

CAFFE_ALSO_FOR_AVX2 void ConvertToHsv(Index count, std::uint8_t* planes) {
#pragma omp simd
  for (Index i = 0; i < count; ++i) {
    const int blue = planes[i];
    const int green = planes[count + i];
    const int red = planes[2 * count + i];
    planes[i] = HueOf(blue, green, red);
    planes[count + i] = SaturationOf(blue, green, red);
    planes[2 * count + i] = ValueOf(blue, green, red);
  }
}

CAFFE_ALSO_FOR_AVX2 void ChangeHueAndSaturation(int turn, float factor, Index count,
                                                std::uint8_t* planes) {
  const int onwards = (turn % kHueSteps + kHueSteps) % kHueSteps;
  const float bounded = std::clamp(factor, 0.0F, 256.0F);
  ConvertToHsv(count, planes);
#pragma omp simd
  for (Index i = 0; i < count; ++i) {
    const int turned = planes[i] + onwards;
    const int hue = turned < kHueSteps ? turned : turned - kHueSteps;
    const int saturation =
        Least(Nearest(static_cast<float>(planes[count + i]) * bounded), UINT8_MAX);
    const int value = planes[2 * count + i];
    planes[i] = ChannelOf(4 * kSectorSteps, hue, saturation, value);
    planes[count + i] = ChannelOf(2 * kSectorSteps, hue, saturation, value);
    planes[2 * count + i] = ChannelOf(0, hue, saturation, value);
  }
}

}  // namespace caffe::ops
