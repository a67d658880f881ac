// The filters of image_geometry.hpp.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <utility>

#include "caffe/io/datum.hpp"
#include "caffe/io/image_geometry.hpp"

namespace caffe::io {
namespace {

/// Gathers the weights of each output in turn, and makes them sum to 1.
class TapsBuilder {
 public:
  /// No output reads more than `most` neighbours, which all lie in [least, end).
  TapsBuilder(Index most, int least, int end) : end_(end) {
    taps_.count = static_cast<int>(std::min<Index>(most, end - least));
  }

  /// Begins an output that reads no pixel before `first`.
  void Begin(int first) {
    taps_.first.push_back(std::min(first, end_ - taps_.count));
    taps_.weights.resize(taps_.weights.size() + taps_.count);
  }
  void Add(int pixel, double weight) {
    *(taps_.weights.end() - taps_.count + (pixel - taps_.first.back())) +=
        static_cast<float>(weight);
  }
  ops::Taps Finish() {
    for (auto first = taps_.weights.begin(); first != taps_.weights.end(); first += taps_.count) {
      const float sum = std::accumulate(first, first + taps_.count, 0.0F);
      std::for_each(first, first + taps_.count, [&](float& weight) { weight /= sum; });
    }
    return std::move(taps_);
  }

 private:
  int end_;
  ops::Taps taps_;
};

/// How far from its centre a filter has weight.
double RadiusOf(Interpolation interpolation) {
  constexpr double kRadii[] = {1, 0.5, 0.5, 2, 4};
  return kRadii[interpolation - ResizeParameter::LINEAR];
}

double Sinc(double x) {
  return x == 0 ? 1 : std::sin(std::numbers::pi * x) / (std::numbers::pi * x);
}

/// `slope` is that of Keys's cubic at a distance of 1.
double WeightAt(double offset, Interpolation interpolation, double slope) {
  const double x = std::abs(offset);
  if (x > RadiusOf(interpolation)) return 0;
  switch (interpolation) {
    case ResizeParameter::LINEAR:
      return 1 - x;
    case ResizeParameter::CUBIC:
      return x < 1 ? ((slope + 2) * x - (slope + 3)) * x * x + 1
                   : slope * (x - 1) * (x - 2) * (x - 2);
    case ResizeParameter::LANCZOS4:
      return Sinc(x) * Sinc(x / 4);
    default:
      return 1;
  }
}

/// One axis of OpenCV's resize.
struct PlainStretch {
  /// Rounded as OpenCV's is, since that decides between two pixels.
  double step() const { return 1 / (static_cast<double>(to) / from); }

  /// The pixel at or before an output's centre, and how far on towards the next that lies.
  std::pair<int, float> Locate(int output, Interpolation interpolation) const {
    if (interpolation == ResizeParameter::AREA) {
      const auto pixel = static_cast<int>(output * step());
      const auto beyond =
          static_cast<float>(output + 1 - (pixel + 1) * (static_cast<double>(to) / from));
      return {pixel, beyond <= 0 ? 0 : beyond - std::floor(beyond)};
    }
    const auto centre = static_cast<float>((output + 0.5) * step() - 0.5);
    return {static_cast<int>(std::floor(centre)), centre - std::floor(centre)};
  }

  int Clamp(int pixel) const { return std::clamp(pixel, 0, from - 1); }

  ops::Taps NearestTaps() const {
    TapsBuilder taps(1, 0, from);
    for (int output = 0; output < to; ++output) {
      const int pixel = Clamp(static_cast<int>(output * step()));
      taps.Begin(pixel);
      taps.Add(pixel, 1);
    }
    return taps.Finish();
  }

  ops::Taps AveragingTaps() const {
    TapsBuilder taps(static_cast<Index>(step()) + 2, 0, from);
    for (int output = 0; output < to; ++output) {
      const double start = output * step();
      const double end = std::min<double>(start + step(), from);
      taps.Begin(static_cast<int>(start));
      for (auto pixel = static_cast<int>(start); pixel < end; ++pixel) {
        taps.Add(pixel, std::min<double>(pixel + 1, end) - std::max<double>(pixel, start));
      }
    }
    return taps.Finish();
  }

  /// The pixels at the ends stand for those beyond.
  ops::Taps InterpolatingTaps(Interpolation interpolation) const {
    const Interpolation curve =
        interpolation == ResizeParameter::AREA ? ResizeParameter::LINEAR : interpolation;
    const auto radius = static_cast<int>(RadiusOf(curve));
    TapsBuilder taps(Index{2} * radius, 0, from);
    for (int output = 0; output < to; ++output) {
      const auto [pixel, fraction] = Locate(output, interpolation);
      taps.Begin(Clamp(pixel + 1 - radius));
      for (int k = 1 - radius; k <= radius; ++k) {
        taps.Add(Clamp(pixel + k), WeightAt(k - double{fraction}, curve, -0.75));
      }
    }
    return taps.Finish();
  }

  int from;
  int to;
};

/// Two neighbours, with weights in 2048ths.
struct FixedPair {
  std::array<int, 2> pixels;
  std::array<int, 2> weights;
};

std::vector<FixedPair> FixedPairsOf(const PlainStretch& axis) {
  const auto fixed = [](float weight) { return static_cast<int>(std::lrint(weight * 2048)); };
  std::vector<FixedPair> pairs;
  pairs.reserve(axis.to);
  for (int output = 0; output < axis.to; ++output) {
    const auto [pixel, fraction] = axis.Locate(output, ResizeParameter::LINEAR);
    pairs.push_back(
        {{axis.Clamp(pixel), axis.Clamp(pixel + 1)}, {fixed(1 - fraction), fixed(fraction)}});
  }
  return pairs;
}

void BlendFixedRows(const std::int16_t* upper, const std::int16_t* lower, const FixedPair& rows,
                    int width, std::uint8_t* to) {
  const auto of_upper = static_cast<std::int16_t>(rows.weights[0]);
  const auto of_lower = static_cast<std::int16_t>(rows.weights[1]);
#pragma omp simd
  for (int x = 0; x < width; ++x) {
    to[x] = ((of_upper * upper[x] >> 16) + (of_lower * lower[x] >> 16) + 2) >> 2;
  }
}

/// In whole numbers, which drop the bits that OpenCV's drop. Nets were trained on these very bytes.
Datum ResizeBytesLinearly(const Datum& image, const Region& region, ImageSize size) {
  const std::vector<FixedPair> down = FixedPairsOf({region.height, size.height});
  const std::vector<FixedPair> across = FixedPairsOf({region.width, size.width});
  Datum result = BlankImage(image.channels(), size);
  // The latest even row and the latest odd one, stretched. Neighbours are one of each.
  std::array<std::vector<std::int16_t>, 2> stretched;
  for (auto& row : stretched) row.resize(size.width);
  for (int c = 0; c < image.channels(); ++c) {
    std::array<Index, 2> held{-1, -1};
    const auto stretch = [&](Index y) {
      std::int16_t* const row = stretched[y % 2].data();
      if (std::exchange(held[y % 2], y) == y) return row;
      const std::uint8_t* const from =
          PlaneOf(image, c) + (region.y + y) * image.width() + region.x;
      std::ranges::transform(across, row, [&](const FixedPair& pair) {
        return (from[pair.pixels[0]] * pair.weights[0] + from[pair.pixels[1]] * pair.weights[1]) >>
               4;
      });
      return row;
    };
    std::uint8_t* to = PlaneOf(result, c);
    for (const FixedPair& rows : down) {
      BlendFixedRows(stretch(rows.pixels[0]), stretch(rows.pixels[1]), rows, size.width, to);
      to += size.width;
    }
  }
  return result;
}

}  // namespace

Datum ResizeRegion(const Datum& image, const Region& region, int height, int width,
                   Interpolation interpolation) {
  const ImageSize size = CheckedSize(height, width);
  if (size == region.size()) return Reframe(image, region, {});
  if (interpolation == ResizeParameter::LINEAR && !HasFloats(image)) {
    return ResizeBytesLinearly(image, region, size);
  }
  const bool shrinks = height <= region.height && width <= region.width;
  const auto taps = [&](const PlainStretch& axis) {
    if (interpolation == ResizeParameter::NEAREST) return axis.NearestTaps();
    if (interpolation == ResizeParameter::AREA && shrinks) return axis.AveragingTaps();
    return axis.InterpolatingTaps(interpolation);
  };
  return Filter(image, WholeOf(image).Moved(-region.x, -region.y),
                taps({region.height, size.height}), taps({region.width, size.width}));
}

ops::Taps AntialiasingTaps(const Stretch& axis, Interpolation interpolation) {
  const double step = (axis.end - axis.start) / axis.size;
  const double widening = interpolation == ResizeParameter::NEAREST ? 1 : std::max(step, 1.0);
  const double radius = RadiusOf(interpolation) * widening;
  const auto least = static_cast<int>(axis.start);
  const auto end = static_cast<int>(std::ceil(axis.end));
  const auto most = static_cast<int>(std::ceil(2 * radius));
  TapsBuilder taps(most, least, end);
  for (int output = axis.first; output < axis.first + axis.count; ++output) {
    const double centre = axis.start + (output + 0.5) * step;
    const auto unclamped = static_cast<int>(std::floor(centre - radius + 0.5));
    const int first = std::clamp(unclamped, least, end - 1);
    taps.Begin(first);
    if (most == 1) {
      taps.Add(first, 1);
      continue;
    }
    for (int pixel = first; pixel < std::min(unclamped + most, end); ++pixel) {
      taps.Add(pixel, WeightAt((pixel + 0.5 - centre) / widening, interpolation, -0.5));
    }
  }
  return taps.Finish();
}

ops::Taps SlidingTaps(std::span<const double> weights, int size) {
  const auto radius = static_cast<int>(weights.size() / 2);
  TapsBuilder taps(std::ssize(weights), 0, size);
  for (int output = 0; output < size; ++output) {
    taps.Begin(std::max(output - radius, 0));
    for (int k = -radius; k <= radius; ++k)
      taps.Add(Reflected(output + k, size), weights[k + radius]);
  }
  return taps.Finish();
}

Region ReachOf(const ops::Taps& down, const ops::Taps& across) {
  return {across.first.front(), down.first.front(), across.reach(), down.reach()};
}

Datum Filter(const Datum& image, const Region& held, const ops::Taps& down,
             const ops::Taps& across) {
  const ImageSize size{static_cast<int>(down.outputs()), static_cast<int>(across.outputs())};
  Datum result = BlankImage(image.channels(), size, HasFloats(image));
  const Region read = ReachOf(down, across).Moved(-held.x, -held.y);
  WithPixelType(image, [&]<typename Pixel>(Pixel) {
    for (int c = 0; c < image.channels(); ++c) {
      ops::FilterPlane(PlaneOf<Pixel>(image, c) + Index{read.y} * image.width() + read.x,
                       image.width(), down, across, PlaneOf<Pixel>(result, c));
    }
  });
  return result;
}

}  // namespace caffe::io
