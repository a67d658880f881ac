// Turns a detector's predictions into the boxes that are worth considering. A device decodes and
// sifts them, and only those that pass come to the host, in no particular order.
// All tensors are row-major `real`.
#pragma once

#include <vector>

#include "caffe/core/context.hpp"
#include "caffe/ops/detect/detection.hpp"

namespace caffe::ops {

/// SSD's predictions. A candidate is a class and a prior whose score is above the threshold.
struct PriorPredictions {
  Tensor offsets;  ///< (images, priors, 1 or classes, 4)
  Tensor scores;   ///< (images, priors, classes)
  Tensor priors;   ///< (2, priors, 4): the boxes, then factors on their offsets.
  BoxCode code = BoxCode::kCorner;
  bool scales_offsets = true;  ///< Whether those factors apply. If not, they may be absent.
  double border = 0;           ///< As in Suppression.
  bool clips = false;          ///< To the box from (0, 0) to (right, bottom).
  double right = 1;
  double bottom = 1;
  Index background = -1;  ///< A class that is never a candidate.
  double threshold = 0;
};

/// A region proposal network's predictions, in pixels. A candidate is an anchor that, once moved
/// and cut to its image, is large enough, and whose score is a number.
struct AnchorPredictions {
  Tensor scores;   ///< (images, 2 x anchors, height, width): the second half are for "object".
  Tensor offsets;  ///< (images, anchors x 4, height, width), as for BoxCode::kCenterSize.
  Tensor anchors;  ///< (anchors, 4), at the first pixel.
  /// For each image or for all: its height, its width, and the factor that it was resized by, which
  /// may be followed by another one for the width.
  Tensor image_sizes;
  double stride = 1;
  double least_size = 0;  ///< Before resizing.
};

/// `expected` is a guess at their number. One that is far too low costs a second launch.
Detections FindCandidates(Context& ctx, const PriorPredictions& predictions, Index expected);
Detections FindCandidates(Context& ctx, const AnchorPredictions& predictions);

namespace host {
Detections FindCandidates(const PriorPredictions& predictions);
Detections FindCandidates(const AnchorPredictions& predictions);
}  // namespace host

}  // namespace caffe::ops
