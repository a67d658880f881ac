#include "caffe/io/colour_spaces.hpp"

#include <algorithm>
#include <cmath>

#include "caffe/io/datum.hpp"

namespace caffe::io {
namespace {

/// A number with `bits` binary places, rounded to a whole one.
int Descale(int number, int bits) { return (number + (1 << (bits - 1))) >> bits; }

std::uint8_t Saturate(int value) { return std::clamp(value, 0, UINT8_MAX); }

double LabCurve(double share) {
  return share > 0.008856 ? std::cbrt(share) : 7.787 * share + 16.0 / 116;
}

}  // namespace

// Both ways with the coefficients of ITU-R BT.601, to 14 binary places.
Triple YCrCbOf(Triple bgr) {
  const auto [blue, green, red] = bgr;
  const int luma = Descale(blue * 1868 + green * 9617 + red * 4899, 14);
  return {Saturate(luma), Saturate(128 + Descale((red - luma) * 11682, 14)),
          Saturate(128 + Descale((blue - luma) * 9241, 14))};
}

Triple BgrOfYCrCb(Triple ycrcb) {
  const int luma = ycrcb[0];
  const int red = ycrcb[1] - 128;
  const int blue = ycrcb[2] - 128;
  return {Saturate(luma + Descale(blue * 29049, 14)),
          Saturate(luma + Descale(blue * -5636 + red * -11698, 14)),
          Saturate(luma + Descale(red * 22987, 14))};
}

Triple LabOf(Triple bgr) {
  static const std::array<double, 256> kLight = [] {
    std::array<double, 256> light{};
    for (int i = 0; i < 256; ++i) {
      const double share = i / 255.0;
      light[i] = share <= 0.04045 ? share / 12.92 : std::pow((share + 0.055) / 1.055, 2.4);
    }
    return light;
  }();
  // Each of X, Y and Z as a share of white's.
  const auto curved = [&](double red, double green, double blue) {
    return LabCurve((red * kLight[bgr[2]] + green * kLight[bgr[1]] + blue * kLight[bgr[0]]) /
                    (red + green + blue));
  };
  const double x = curved(0.412453, 0.357580, 0.180423);
  const double y = curved(0.212671, 0.715160, 0.072169);
  const double z = curved(0.019334, 0.119193, 0.950227);
  return {ToPixel(static_cast<float>((116 * y - 16) * 2.55)),
          ToPixel(static_cast<float>(500 * (x - y) + 128)),
          ToPixel(static_cast<float>(200 * (y - z) + 128))};
}

Datum GreyOf(const Datum& image) {
  Datum grey = BlankImage(1, SizeOfImage(image), HasFloats(image));
  const Index count = ShapeOf(grey).count();
  WithPixelType(image, [&]<typename Pixel>(Pixel) {
    const auto* const blue = PlaneOf<Pixel>(image, 0);
    const Pixel* const green = blue + count;
    const Pixel* const red = green + count;
    auto* const to = PlaneOf<Pixel>(grey, 0);
    for (Index i = 0; i < count; ++i) {
      if constexpr (std::is_same_v<Pixel, float>) {
        to[i] = 0.114F * blue[i] + 0.587F * green[i] + 0.299F * red[i];
      } else {
        to[i] = Descale(blue[i] * 3735 + green[i] * 19235 + red[i] * 9798, 15);
      }
    }
  });
  return grey;
}

}  // namespace caffe::io
