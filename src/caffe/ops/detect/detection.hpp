// Boxes that a detector found, and how the best of them are chosen. All of this is on the host:
// the choice is serial, and its result decides the shape of a blob.
#pragma once

#include <cstdint>
#include <vector>

#include "caffe/core/tensor.hpp"
#include "caffe/ops/detect/boxes.hpp"

namespace caffe::ops {

/// candidates.cl has the same struct.
template <typename T>
struct Candidate {
  Box<T> box;
  T score;
  std::int32_t image;
  std::int32_t label;
  /// The prior or anchor that the box came from. Of equal scores, the lower one wins.
  std::int32_t origin;
};

using Detections = std::vector<Candidate<double>>;

/// Greedy non-maximum suppression, within each class of each image.
struct Suppression {
  /// A box goes if its intersection over union with a better box that stays is above this.
  double overlap = 0;
  /// A factor on `overlap` after each box that stays, while that is above 0.5.
  double decay = 1;
  /// How many of the best boxes of a class take part. Negative for all.
  Index considered_per_class = -1;
  /// How many of the best boxes of an image stay. Negative for all.
  Index kept_per_image = -1;
  /// Added to widths and heights: 1 where a box's corners are pixels that belong to it.
  double border = 0;
};

/// The candidates that stay, by image, then by class, then from the highest score down. Their
/// given order does not matter.
Detections Suppress(const Suppression& rule, const Detections& candidates);

inline constexpr Index kDetectionColumns = 7;

/// Fills a host tensor with rows of image, class, score and box. Without any detection, each row
/// is its own number followed by -1s.
void WriteDetections(const Detections& detections, const Tensor& rows);
/// The reverse, with the class -1 for a row that has no detection. Throws ConfigError for an image
/// or a class that is out of any range.
Detections ReadDetections(const Tensor& rows);
/// Fills host tensors with rows of image and box, and optionally with the scores.
void WriteRegions(const Detections& regions, const Tensor& rows, const Tensor& scores);

}  // namespace caffe::ops
