#include "caffe/io/image_effects.hpp"

#include "caffe/base/error.hpp"
#include "caffe/config.hpp"
#include "caffe/io/switched_off.hpp"

namespace caffe::io {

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

}  // namespace caffe::io

#if CAFFE_HAS_OPENCV

#include <cmath>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>
#include <vector>

#include "caffe/io/image.hpp"
#include "caffe/io/opencv_call.hpp"
#include "caffe/io/shuffle.hpp"

namespace caffe::io {
namespace {

constexpr int kByteValues = 256;

/// Has `change` work on the image's interleaved pixels.
template <typename Change>
void ChangePixels(std::string_view block, Datum& image, const Change& change) {
  if (image.data().empty() || (image.channels() != 1 && image.channels() != 3)) {
    throw ConfigError(
        "{} takes images of bytes, with one channel or three. force_color gives an "
        "encoded image three.",
        block);
  }
  CallOpenCv([&] {
    cv::Mat pixels;
    CopyToMat(image, pixels);
    change(pixels);
    image = DatumOf(pixels);
  });
}

void ChangeHueAndSaturation(int turn, double factor, cv::Mat& pixels) {
  constexpr int kWholeTurn = 180;
  if (pixels.channels() == 1 || (turn == 0 && factor == 1)) return;
  cv::Mat_<cv::Vec3b> table(1, kByteValues);
  for (int value = 0; value < kByteValues; ++value) {
    table(value) = cv::Vec3b(((value + turn) % kWholeTurn + kWholeTurn) % kWholeTurn,
                             cv::saturate_cast<uchar>(value * factor), value);
  }
  cv::cvtColor(pixels, pixels, cv::COLOR_BGR2HSV);
  cv::LUT(pixels, table, pixels);
  cv::cvtColor(pixels, pixels, cv::COLOR_HSV2BGR);
}

void ShuffleChannels(RandomKey key, cv::Mat& pixels) {
  std::vector<cv::Mat> planes;
  cv::split(pixels, planes);
  std::vector<cv::Mat> shuffled(planes.size());
  Shuffle order(true);
  for (int c = 0; c < pixels.channels(); ++c)
    shuffled[c] = planes[order.At(key, pixels.channels(), c)];
  cv::merge(shuffled, pixels);
}

/// Has `change` work on the plane of brightness alone.
template <typename Change>
void ChangeLuma(cv::Mat& pixels, const Change& change) {
  if (pixels.channels() == 1) return change(pixels);
  cv::cvtColor(pixels, pixels, cv::COLOR_BGR2YCrCb);
  cv::Mat luma;
  cv::extractChannel(pixels, luma, 0);
  change(luma);
  cv::insertChannel(luma, pixels, 0);
  cv::cvtColor(pixels, pixels, cv::COLOR_YCrCb2BGR);
}

void Sprinkle(const SaltPepperParameter& settings, RandomSequence& random, cv::Mat& pixels) {
  const int channels = pixels.channels();
  const int values = settings.value_size();
  CheckValuesPerChannel("saltpepper_param.value", values, channels);
  const auto grains = static_cast<Index>(settings.fraction() * static_cast<double>(pixels.total()));
  for (Index grain = 0; grain < grains; ++grain) {
    uchar* const pixel = pixels.data + Index{random.Below(pixels.total())} * channels;
    for (int c = 0; c < channels; ++c) {
      pixel[c] = cv::saturate_cast<uchar>(values == 0 ? 0 : settings.value(c % values));
    }
  }
}

void Degrade(const NoiseParameter& settings, cv::Mat& pixels) {
  if (settings.decolorize() && pixels.channels() == 3) {
    cv::cvtColor(pixels, pixels, cv::COLOR_BGR2GRAY);
    cv::cvtColor(pixels, pixels, cv::COLOR_GRAY2BGR);
  }
  if (settings.gauss_blur()) cv::GaussianBlur(pixels, pixels, {7, 7}, 1.5);
  if (settings.hist_eq()) ChangeLuma(pixels, [](cv::Mat& luma) { cv::equalizeHist(luma, luma); });
  if (settings.clahe()) {
    ChangeLuma(pixels, [](cv::Mat& luma) { cv::createCLAHE(4)->apply(luma, luma); });
  }
  if (settings.jpeg() > 0) {
    std::vector<uchar> file;
    cv::imencode(".jpg", pixels, file,
                 {cv::IMWRITE_JPEG_QUALITY, static_cast<int>(settings.jpeg())});
    pixels = cv::imdecode(file, cv::IMREAD_UNCHANGED);
  }
  if (settings.erode()) {
    cv::erode(pixels, pixels, cv::getStructuringElement(cv::MORPH_ELLIPSE, {3, 3}));
  }
  if (settings.posterize()) {  // To the middles of four ranges.
    cv::bitwise_and(pixels, cv::Scalar::all(0xC0), pixels);
    pixels += cv::Scalar::all(0x20);
  }
  if (settings.inverse()) cv::bitwise_not(pixels, pixels);
}

}  // namespace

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
  ChangePixels("distort_param", image, [&](cv::Mat& pixels) {
    pixels.convertTo(pixels, -1, 1, brightness);
    if (contrast_is_early) pixels.convertTo(pixels, -1, contrast);
    ChangeHueAndSaturation(static_cast<int>(std::lround(hue)), saturation, pixels);
    if (!contrast_is_early) pixels.convertTo(pixels, -1, contrast);
    if (shuffles) ShuffleChannels(RandomKey::FromBits(random.Word()), pixels);
  });
}

void AddNoise(const NoiseParameter& settings, RandomSequence random, Datum& image) {
  const bool is_noisy = !settings.has_prob() || random.Uniform() < settings.prob();
  ChangePixels("noise_param", image, [&](cv::Mat& pixels) {
    if (is_noisy) Degrade(settings, pixels);
    if (is_noisy && settings.saltpepper()) Sprinkle(settings.saltpepper_param(), random, pixels);
    // These are what the net takes, so no image goes without.
    if (settings.convert_to_hsv()) cv::cvtColor(pixels, pixels, cv::COLOR_BGR2HSV);
    if (settings.convert_to_lab()) cv::cvtColor(pixels, pixels, cv::COLOR_BGR2Lab);
  });
}

}  // namespace caffe::io

#else

namespace caffe::io {

// NOLINTBEGIN(readability-named-parameter)
void Distort(const DistortionParameter&, RandomSequence, Datum&) {
  ThrowSwitchedOff("distort_param", "USE_OPENCV");
}
void AddNoise(const NoiseParameter&, RandomSequence, Datum&) {
  ThrowSwitchedOff("noise_param", "USE_OPENCV");
}
// NOLINTEND(readability-named-parameter)

}  // namespace caffe::io

#endif  // CAFFE_HAS_OPENCV
