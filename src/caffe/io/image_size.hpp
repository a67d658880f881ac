// Sizes and parts of images, in pixels.
#pragma once

#include <algorithm>
#include <cmath>

#include "caffe/base/error.hpp"
#include "caffe/base/shape.hpp"

namespace caffe::io {

/// Of an image that is decoded or made.
inline constexpr Index kMostPixels = Index{1} << 30;

struct ImageSize {
  int height;
  int width;

  bool operator==(const ImageSize&) const = default;
};

struct Region {
  int x;
  int y;
  int width;
  int height;

  static Region Of(ImageSize size) { return {0, 0, size.width, size.height}; }
  ImageSize size() const { return {height, width}; }
  bool empty() const { return width <= 0 || height <= 0; }
  Region Moved(int right, int down) const { return {x + right, y + down, width, height}; }
  /// What this and `other` share.
  Region Within(const Region& other) const {
    const int left = std::max(x, other.x);
    const int top = std::max(y, other.y);
    return {left, top, std::min(x + width, other.x + other.width) - left,
            std::min(y + height, other.y + other.height) - top};
  }
  bool operator==(const Region&) const = default;
};

/// Rounds down, to one pixel at least. Throws ConfigError beyond kMostPixels.
inline ImageSize CheckedSize(double height, double width) {
  height = std::max(std::floor(height), 1.0);
  width = std::max(std::floor(width), 1.0);
  if (height * width > kMostPixels) {
    throw ConfigError("the image would be {:.0f}x{:.0f}, and the limit is {} pixels", height, width,
                      kMostPixels);
  }
  return {static_cast<int>(height), static_cast<int>(width)};
}

/// The pixel that stands for `pixel` along an axis that is mirrored about its first and its last.
inline int Reflected(int pixel, int size) {
  if (pixel >= 0 && pixel < size) return pixel;
  if (size == 1) return 0;
  const int phase = std::abs(pixel) % (2 * size - 2);
  return phase < size ? phase : 2 * size - 2 - phase;
}

}  // namespace caffe::io
