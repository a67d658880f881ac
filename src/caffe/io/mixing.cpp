#include "caffe/io/mixing.hpp"

#include <cmath>

#include "caffe/io/datum.hpp"

namespace caffe::io {
namespace {

/// The logarithm of a draw from Gamma(shape, 1), by Marsaglia and Tsang's method. With a small
/// shape the draw itself would underflow.
double DrawLogGamma(double shape, RandomSequence& random) {
  const auto log_uniform = [&] { return std::log1p(-random.Uniform()); };
  if (shape < 1) {
    const double boosted = DrawLogGamma(shape + 1, random);
    return boosted + log_uniform() / shape;
  }
  const double mode = shape - 1.0 / 3;
  while (true) {
    const double normal = random.Gaussian();
    const double cube = std::pow(1 + normal / std::sqrt(9 * mode), 3);
    if (cube > 0 && log_uniform() < normal * normal / 2 + mode * (1 - cube + std::log(cube))) {
      return std::log(mode * cube);
    }
  }
}

/// From Beta(alpha, alpha).
double DrawBeta(double alpha, RandomSequence& random) {
  const double own = DrawLogGamma(alpha, random);
  return 1 / (1 + std::exp(DrawLogGamma(alpha, random) - own));
}

void BlendImages(double own_share, const Datum& other, Datum& image) {
  const auto own = static_cast<float>(own_share);
  const Index count = ShapeOf(image).count();
  WithPixelType(image, [&]<typename Pixel>(Pixel) {
    const auto* const from = PlaneOf<Pixel>(other, 0);
    auto* const to = PlaneOf<Pixel>(image, 0);
#pragma omp simd
    for (Index i = 0; i < count; ++i) {
      to[i] =
          ToPixel<Pixel>(own * static_cast<float>(to[i]) + (1 - own) * static_cast<float>(from[i]));
    }
  });
}

/// The rectangle has the image's aspect and a random centre, and loses what sticks out. Returns the
/// share that it leaves.
double PasteRectangle(double own_share, RandomSequence& random, const Datum& other, Datum& image) {
  const double side = std::sqrt(1 - own_share);
  const auto height = static_cast<int>(side * image.height());
  const auto width = static_cast<int>(side * image.width());
  const int top = static_cast<int>(random.Below(image.height())) - height / 2;
  const int left = static_cast<int>(random.Below(image.width())) - width / 2;
  const Region part = Region{left, top, width, height}.Within(WholeOf(image));
  if (part.empty()) return 1;
  Paste(other, part, part.x, part.y, image);
  return 1 - static_cast<double>(part.height) * part.width / image.height() / image.width();
}

}  // namespace

void CheckMixing(const MixParameter& settings) {
  if (settings.mixup_alpha() > 0 || settings.cutmix_alpha() > 0) return;
  throw ConfigError("mix_param needs a mixup_alpha or a cutmix_alpha above 0");
}

double Mix(const MixParameter& settings, RandomSequence random, const Datum& other, Datum& image) {
  if (HasFloats(other) && !HasFloats(image)) image = WithFloats(image);
  if (HasFloats(image) && !HasFloats(other)) return Mix(settings, random, WithFloats(other), image);
  if (random.Uniform() >= settings.prob()) return 1;
  const bool prefers_cutting = random.Below(2) == 0;
  if (settings.mixup_alpha() == 0 || (settings.cutmix_alpha() > 0 && prefers_cutting)) {
    return PasteRectangle(DrawBeta(settings.cutmix_alpha(), random), random, other, image);
  }
  const double own = DrawBeta(settings.mixup_alpha(), random);
  BlendImages(own, other, image);
  return own;
}

}  // namespace caffe::io
