// The functions of image_geometry.hpp that move pixels. image_resize.cpp has the filters.
#include "caffe/io/image_geometry.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "caffe/io/datum.hpp"

namespace caffe::io {
namespace {

float FillOfChannel(std::span<const float> fill, int channel) {
  return fill.empty() ? 0 : fill[channel % fill.size()];
}

/// Gives all of `image` the pixels that padding takes from `inside`.
void ExtendOutwards(const Region& inside, ResizeParameter::Pad_mode padding, Datum& image) {
  const auto source = [&](int at, int first, int size) {
    return first + (padding == ResizeParameter::MIRRORED ? Reflected(at - first, size)
                                                         : std::clamp(at - first, 0, size - 1));
  };
  const Index width = image.width();
  WithPixelType(image, [&]<typename Pixel>(Pixel) {
    for (int c = 0; c < image.channels(); ++c) {
      auto* const plane = PlaneOf<Pixel>(image, c);
      for (int y = 0; y < image.height(); ++y) {
        const Pixel* const row = plane + source(y, inside.y, inside.height) * width;
        for (int x = 0; x < width; ++x)
          plane[y * width + x] = row[source(x, inside.x, inside.width)];
      }
    }
  });
}

Datum Transposed(const Datum& image) {
  constexpr Index kBlock = 64;  // So many columns keep their lines in the cache.
  const Index height = image.height();
  const Index width = image.width();
  Datum result = BlankImage(image.channels(), {image.width(), image.height()}, HasFloats(image));
  WithPixelType(image, [&]<typename Pixel>(Pixel) {
    for (int c = 0; c < image.channels(); ++c) {
      const auto* const from = PlaneOf<Pixel>(image, c);
      auto* const to = PlaneOf<Pixel>(result, c);
      for (Index left = 0; left < width; left += kBlock) {
        const Index right = std::min(left + kBlock, width);
        for (Index y = 0; y < height; ++y) {
          for (Index x = left; x < right; ++x) to[x * height + y] = from[y * width + x];
        }
      }
    }
  });
  return result;
}

void FlipRows(Datum& image) {
  const Index width = image.width();
  WithPixelType(image, [&]<typename Pixel>(Pixel) {
    for (int c = 0; c < image.channels(); ++c) {
      auto* upper = PlaneOf<Pixel>(image, c);
      for (Pixel* lower = upper + (image.height() - 1) * width; upper < lower; lower -= width) {
        std::swap_ranges(upper, upper + width, lower);
        upper += width;
      }
    }
  });
}

/// The two pixels of an axis whose centres a point lies between, where pixel 0 covers 0 to 1.
struct Neighbours {
  Neighbours(double point, int size) {
    const double centred = std::max(point - 0.5, 0.0);
    first = static_cast<Index>(centred);
    second = std::min<Index>(first + 1, size - 1);
    share = static_cast<float>(centred - static_cast<double>(first));
  }
  float Blend(float at_first, float at_second) const {
    return at_first + (at_second - at_first) * share;
  }

  Index first;
  Index second;
  float share;
};

/// Gives pixel `to` of each plane the value at a point of the same plane of `from`.
template <typename Pixel>
void SamplePoint(const Pixel* from, const Shape& shape, double x, double y, bool blends,
                 Pixel* to) {
  const Index width = shape[2];
  const Index plane = shape[1] * width;
  const Pixel* const end = from + shape[0] * plane;
  if (!blends) {
    const Index nearest = static_cast<Index>(y) * width + static_cast<Index>(x);
    for (; from != end; from += plane, to += plane) *to = from[nearest];
    return;
  }
  const Neighbours across(x, static_cast<int>(width));
  const Neighbours down(y, static_cast<int>(shape[1]));
  for (; from != end; from += plane, to += plane) {
    const Pixel* const upper = from + down.first * width;
    const Pixel* const lower = from + down.second * width;
    *to = ToPixel<Pixel>(down.Blend(across.Blend(upper[across.first], upper[across.second]),
                                    across.Blend(lower[across.first], lower[across.second])));
  }
}

template <typename Pixel>
void RotateInto(const Datum& image, double radians, bool blends, Pixel* to) {
  const auto* const from = PlaneOf<Pixel>(image, 0);
  const Shape shape = ShapeOf(image);
  const ImageSize size = SizeOfImage(image);
  const double cosine = std::cos(radians);
  const double sine = std::sin(radians);
  for (int row = 0; row < size.height; ++row) {
    const double down = row + 0.5 - size.height / 2.0;
    for (int column = 0; column < size.width; ++column, ++to) {
      const double across = column + 0.5 - size.width / 2.0;
      const double x = size.width / 2.0 + cosine * across - sine * down;
      const double y = size.height / 2.0 + sine * across + cosine * down;
      if (x >= 0 && y >= 0 && x < size.width && y < size.height) {
        SamplePoint(from, shape, x, y, blends, to);
      }
    }
  }
}

}  // namespace

Datum Reframe(const Datum& image, const Region& frame, std::span<const float> fill,
              ResizeParameter::Pad_mode padding) {
  Datum result = BlankImage(image.channels(), frame.size(), HasFloats(image));
  const Region part = frame.Within(WholeOf(image));
  if (part != frame) FillRegion(WholeOf(result), fill, result);
  if (part.empty()) return result;
  const Region inside = part.Moved(-frame.x, -frame.y);
  Paste(image, part, inside.x, inside.y, result);
  if (part != frame && padding != ResizeParameter::CONSTANT)
    ExtendOutwards(inside, padding, result);
  return result;
}

void FillRegion(const Region& region, std::span<const float> fill, Datum& image) {
  WithPixelType(image, [&]<typename Pixel>(Pixel) {
    for (int c = 0; c < image.channels(); ++c) {
      const auto value = ToPixel<Pixel>(FillOfChannel(fill, c));
      for (Index y = region.y; y < region.y + region.height; ++y) {
        std::fill_n(PlaneOf<Pixel>(image, c) + y * image.width() + region.x, region.width, value);
      }
    }
  });
}

void Paste(const Datum& source, const Region& from, int x, int y, Datum& image) {
  WithPixelType(image, [&]<typename Pixel>(Pixel) {
    for (int c = 0; c < image.channels(); ++c) {
      const auto* const read = PlaneOf<Pixel>(source, c) + from.x;
      auto* const written = PlaneOf<Pixel>(image, c) + x;
      for (Index row = 0; row < from.height; ++row) {
        std::copy_n(read + (from.y + row) * source.width(), from.width,
                    written + (y + row) * image.width());
      }
    }
  });
}

void Mirror(Datum& image) {
  WithPixelType(image, [&]<typename Pixel>(Pixel) {
    auto* row = PlaneOf<Pixel>(image, 0);
    for (Index y = 0; y < Index{image.channels()} * image.height(); ++y, row += image.width()) {
      std::reverse(row, row + image.width());
    }
  });
}

Datum TurnUpright(int orientation, Datum image) {
  const Turn turn(orientation);
  if (turn.transposes) image = Transposed(image);
  if (turn.mirrors) Mirror(image);
  if (turn.flips) FlipRows(image);
  return image;
}

Datum Rotate(const Datum& image, double degrees, std::span<const float> fill,
             Interpolation interpolation) {
  Datum result = BlankImage(image.channels(), SizeOfImage(image), HasFloats(image));
  FillRegion(WholeOf(result), fill, result);
  WithPixelType(image, [&]<typename Pixel>(Pixel) {
    RotateInto(image, degrees * std::numbers::pi / 180, interpolation != ResizeParameter::NEAREST,
               PlaneOf<Pixel>(result, 0));
  });
  return result;
}

}  // namespace caffe::io
