#include "caffe/ops/detect/anchors.hpp"

#include <algorithm>
#include <cmath>

namespace caffe::ops {
namespace {

/// Writes a box's corners, and returns what follows them.
template <typename T>
T* PutCorners(const BoxSize& centre, const BoxSize& size, const BoxSize& unit, T* out) {
  for (const double side : {-0.5, 0.5}) {
    for (int axis = 0; axis < 2; ++axis) {
      *out++ = static_cast<T>((centre[axis] + side * size[axis]) / unit[axis]);
    }
  }
  return out;
}

template <typename T>
T* PutPriorsOfPixel(const PriorGrid& grid, const BoxSize& pixel, T* out) {
  for (const BoxSize& size : grid.sizes) {
    for (const BoxSize& offset : grid.offsets) {
      const BoxSize centre = {(pixel[0] + offset[0]) * grid.step[0],
                              (pixel[1] + offset[1]) * grid.step[1]};
      out = PutCorners(centre, size, grid.image, out);
    }
  }
  return out;
}

}  // namespace

std::vector<BoxSize> PriorSizes(std::span<const float> min_sizes, std::span<const float> max_sizes,
                                std::span<const float> aspect_ratios, bool with_reciprocals) {
  std::vector<double> ratios = {1};
  for (const double ratio : aspect_ratios) {
    const auto is_same = [&](double known) { return std::abs(known - ratio) < 1e-6; };
    if (std::ranges::any_of(ratios, is_same)) continue;
    ratios.push_back(ratio);
    if (with_reciprocals) ratios.push_back(1 / ratio);
  }
  std::vector<BoxSize> sizes;
  for (size_t i = 0; i < min_sizes.size(); ++i) {
    const double side = min_sizes[i];
    sizes.push_back({side, side});
    if (!max_sizes.empty()) {
      const double larger = std::sqrt(side * max_sizes[i]);
      sizes.push_back({larger, larger});
    }
    for (const double ratio : std::span(ratios).subspan(1)) {
      sizes.push_back({side * std::sqrt(ratio), side / std::sqrt(ratio)});
    }
  }
  return sizes;
}

void WritePriors(const PriorGrid& grid, const Tensor& priors) {
  WithRealType(priors.type(), [&]<typename T>(T) {
    const std::span<T> boxes = priors.host<T>().first(priors.count() / 2);
    T* out = boxes.data();
    for (Index row = 0; row < grid.rows; ++row) {
      for (Index column = 0; column < grid.columns; ++column) {
        out = PutPriorsOfPixel(grid, {static_cast<double>(column), static_cast<double>(row)}, out);
      }
    }
    for (size_t i = 0; i < boxes.size(); ++i) {
      if (grid.clips) boxes[i] = std::clamp<T>(boxes[i], 0, 1);
      out[i] = static_cast<T>(grid.variances[i % 4]);
    }
  });
}

void WriteAnchors(double base_size, std::span<const float> ratios, std::span<const float> scales,
                  const Tensor& anchors) {
  const double centre = (base_size - 1) / 2;
  WithRealType(anchors.type(), [&]<typename T>(T) {
    T* out = anchors.host<T>().data();
    for (const double ratio : ratios) {
      const double width = std::round(base_size / std::sqrt(ratio));
      const double height = std::round(width * ratio);
      for (const double scale : scales) {
        out = PutCorners({centre, centre}, {width * scale - 1, height * scale - 1}, {1, 1}, out);
      }
    }
  });
}

}  // namespace caffe::ops
