// The fixed boxes that a detector's predictions are relative to. They depend on shapes alone, so
// they are made once, on the host.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "caffe/core/tensor.hpp"

namespace caffe::ops {

/// A width and a height.
using BoxSize = std::array<double, 2>;

/// The sizes of SSD's priors. For each of `min_sizes`: a square; if there are `max_sizes`, a square
/// between the two; then a box of the first square's area for each aspect ratio that is new.
std::vector<BoxSize> PriorSizes(std::span<const float> min_sizes, std::span<const float> max_sizes,
                                std::span<const float> aspect_ratios, bool with_reciprocals);

/// Boxes of each size around each pixel of a feature map. Lengths are in pixels of the image.
struct PriorGrid {
  std::vector<BoxSize> sizes;
  Index columns = 0;
  Index rows = 0;
  BoxSize image{};
  BoxSize step{};
  std::vector<BoxSize> offsets;  ///< Of the first pixel's centres, across and down, in steps.
  bool clips = false;            ///< To the image.
  std::array<double, 4> variances{};

  bool operator==(const PriorGrid&) const = default;
};

/// Fills a host tensor of (2, rows, columns, sizes, offsets, 4): the boxes as shares of the image,
/// and then the variances for each.
void WritePriors(const PriorGrid& grid, const Tensor& priors);

/// Fills a host tensor of (ratios, scales, 4) with Faster R-CNN's anchors, around the square of
/// `base_size` pixels at the origin. A ratio is height over width; sides are rounded to whole
/// pixels before they are scaled.
void WriteAnchors(double base_size, std::span<const float> ratios, std::span<const float> scales,
                  const Tensor& anchors);

}  // namespace caffe::ops
