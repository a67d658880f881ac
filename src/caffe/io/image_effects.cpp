#include "caffe/io/image_effects.hpp"

#include <algorithm>
#include <cmath>

#include "caffe/base/error.hpp"
#include "caffe/io/codecs/raster_datum.hpp"
#include "caffe/io/colour_spaces.hpp"
#include "caffe/io/datum.hpp"
#include "caffe/io/equalization.hpp"
#include "caffe/io/shuffle.hpp"
#include "caffe/ops/pixels/hsv.hpp"

namespace caffe::io {
namespace {

void RequireGreyOrBgrBytes(std::string_view block, const Datum& image) {
  if (!HasFloats(image) && (image.channels() == 1 || image.channels() == 3)) return;
  throw ConfigError(
      "{} takes images of bytes, with one channel or three. force_color gives an encoded image "
      "three.",
      block);
}

Index PixelsInPlane(const Datum& image) { return Index{image.height()} * image.width(); }

/// Replaces each byte by `change` of it.
template <typename Change>
void MapBytes(Datum& image, const Change& change) {
  std::array<char, UINT8_MAX + 1> table{};
  for (int value = 0; value <= UINT8_MAX; ++value) table[value] = static_cast<char>(change(value));
  for (char& value : *image.mutable_data()) value = table[static_cast<std::uint8_t>(value)];
}

/// Replaces each pixel of three channels by `change` of it.
template <typename Change>
void MapTriples(Datum& image, const Change& change) {
  const Index count = PixelsInPlane(image);
  std::uint8_t* const bytes = PlaneOf(image, 0);
  for (Index i = 0; i < count; ++i) {
    const Triple changed = change(Triple{bytes[i], bytes[count + i], bytes[2 * count + i]});
    for (int c = 0; c < 3; ++c) bytes[c * count + i] = changed[c];
  }
}

void ScaleBytes(double factor, double offset, Datum& image) {
  if (factor == 1 && offset == 0) return;
  MapBytes(image, [&](int value) { return ToPixel(static_cast<float>(value * factor + offset)); });
}

void ShuffleChannels(RandomKey key, Datum& image) {
  const Datum before = image;
  Shuffle order(true);
  for (int c = 0; c < image.channels(); ++c) {
    const auto from = static_cast<int>(order.At(key, image.channels(), c));
    std::copy_n(PlaneOf(before, from), PixelsInPlane(image), PlaneOf(image, c));
  }
}

/// Has `change` work on the plane of brightness alone.
void ChangeLuma(Datum& image, void (*change)(ImageSize, std::uint8_t*)) {
  if (image.channels() == 3) MapTriples(image, YCrCbOf);
  change(SizeOfImage(image), PlaneOf(image, 0));
  if (image.channels() == 3) MapTriples(image, BgrOfYCrCb);
}

/// With a Gaussian of 7x7 pixels and a deviation of 1.5.
void Blur(Datum& image) {
  std::array<double, 7> weights{};
  for (int k = -3; k <= 3; ++k) weights[k + 3] = std::exp(-k * k / (2 * 1.5 * 1.5));
  image = Filter(image, WholeOf(image), SlidingTaps(weights, image.height()),
                 SlidingTaps(weights, image.width()));
}

/// Each pixel becomes the least of itself and its four neighbours.
void Erode(Datum& image) {
  const Datum before = image;
  const Index width = image.width();
  const std::uint8_t* from = PlaneOf(before, 0);
  std::uint8_t* to = PlaneOf(image, 0);
  for (Index row = 0; row < Index{image.channels()} * image.height(); ++row) {
    const Index y = row % image.height();
    const Index up = y > 0 ? -width : 0;
    const Index down = y + 1 < image.height() ? width : 0;
    for (Index x = 0; x < width; ++x, ++from) {
      *to++ = std::min(
          {*from, from[up], from[down], from[x > 0 ? -1 : 0], from[x + 1 < width ? 1 : 0]});
    }
  }
}

void Sprinkle(const SaltPepperParameter& settings, RandomSequence& random, Datum& image) {
  const int values = settings.value_size();
  CheckValuesPerChannel("saltpepper_param.value", values, image.channels());
  const Index pixels = PixelsInPlane(image);
  const auto grains = static_cast<Index>(settings.fraction() * static_cast<double>(pixels));
  for (Index grain = 0; grain < grains; ++grain) {
    const Index pixel = random.Below(pixels);
    for (int c = 0; c < image.channels(); ++c) {
      PlaneOf(image, c)[pixel] = ToPixel(values == 0 ? 0 : settings.value(c % values));
    }
  }
}

void Degrade(const NoiseParameter& settings, Datum& image) {
  if (settings.decolorize() && image.channels() == 3) {
    const Datum grey = GreyOf(image);
    image.set_data(grey.data() + grey.data() + grey.data());
  }
  if (settings.gauss_blur()) Blur(image);
  if (settings.hist_eq()) ChangeLuma(image, Equalize);
  if (settings.clahe()) ChangeLuma(image, EqualizeByTiles);
  if (settings.jpeg() > 0) {
    image = DecodeImage(EncodeJpeg(RasterOfDatum(image), static_cast<int>(settings.jpeg())),
                        Colour::kAsStored);
  }
  if (settings.erode()) Erode(image);
  // To the middles of four ranges.
  if (settings.posterize()) MapBytes(image, [](int value) { return (value & 0xC0) + 0x20; });
  if (settings.inverse()) ScaleBytes(-1, UINT8_MAX, image);
}

}  // namespace

void CheckValuesPerChannel(std::string_view name, Index values, Index channels) {
  if (values <= 1 || values == channels) return;
  throw ConfigError("there are {} {} for {} channels. Give one for each, or one for all.", values,
                    name, channels);
}

void CheckDistortion(const DistortionParameter& settings) {
  const auto check = [](std::string_view name, float probability, float lower, float upper) {
    if (probability == 0 || (lower >= 0 && lower <= upper && upper > 0)) return;
    throw ConfigError(
        "{0}_prob needs factors from {0}_lower, at least 0, up to a positive {0}_upper", name);
  };
  check("contrast", settings.contrast_prob(), settings.contrast_lower(), settings.contrast_upper());
  check("saturation", settings.saturation_prob(), settings.saturation_lower(),
        settings.saturation_upper());
}

void CheckNoise(const NoiseParameter& settings) {
  if (settings.has_saltpepper_param() && !settings.saltpepper()) {
    throw ConfigError("saltpepper_param has no effect without saltpepper: true");
  }
  if (settings.convert_to_hsv() && settings.convert_to_lab()) {
    throw ConfigError("noise_param has both convert_to_hsv and convert_to_lab. Keep one of them.");
  }
}

void Distort(const DistortionParameter& settings, RandomSequence random, Datum& image) {
  const auto draw = [&](float probability, double low, double high, double otherwise) {
    const double value = DrawBetween(random, low, high);
    return random.Uniform() < probability ? value : otherwise;
  };
  const double brightness = draw(settings.brightness_prob(), -settings.brightness_delta(),
                                 settings.brightness_delta(), 0);
  const double contrast =
      draw(settings.contrast_prob(), settings.contrast_lower(), settings.contrast_upper(), 1);
  const double saturation =
      draw(settings.saturation_prob(), settings.saturation_lower(), settings.saturation_upper(), 1);
  const double hue = draw(settings.hue_prob(), -settings.hue_delta(), settings.hue_delta(), 0);
  const bool contrast_is_early = random.Below(2) == 0;
  const bool shuffles = random.Uniform() < settings.random_order_prob();
  RequireGreyOrBgrBytes("distort_param", image);
  ScaleBytes(1, brightness, image);
  if (contrast_is_early) ScaleBytes(contrast, 0, image);
  const auto turn = static_cast<int>(std::lround(hue));
  if (image.channels() == 3 && (turn != 0 || saturation != 1)) {
    ops::ChangeHueAndSaturation(turn, static_cast<float>(saturation), PixelsInPlane(image),
                                PlaneOf(image, 0));
  }
  if (!contrast_is_early) ScaleBytes(contrast, 0, image);
  if (shuffles) ShuffleChannels(RandomKey::FromBits(random.Word()), image);
}

void AddNoise(const NoiseParameter& settings, RandomSequence random, Datum& image) {
  RequireGreyOrBgrBytes("noise_param", image);
  if (!settings.has_prob() || random.Uniform() < settings.prob()) {
    Degrade(settings, image);
    if (settings.saltpepper()) Sprinkle(settings.saltpepper_param(), random, image);
  }
  // These are what the net takes, so no image goes without.
  if (!settings.convert_to_hsv() && !settings.convert_to_lab()) return;
  if (image.channels() != 3) throw ConfigError("convert_to_hsv and convert_to_lab need colour");
  if (settings.convert_to_lab()) return MapTriples(image, LabOf);
  ops::ConvertToHsv(PixelsInPlane(image), PlaneOf(image, 0));
}

}  // namespace caffe::io
