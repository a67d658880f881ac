#include <algorithm>
#include <cmath>

#include "caffe/ops/detect/candidates.hpp"

namespace caffe::ops::host {
namespace {

template <typename T>
Candidate<double> CandidateOf(const Box<T>& box, T score, Index image, Index label, Index origin) {
  return {{box[0], box[1], box[2], box[3]},
          score,
          static_cast<std::int32_t>(image),
          static_cast<std::int32_t>(label),
          static_cast<std::int32_t>(origin)};
}

/// `row` counts the priors of all images.
template <typename T>
Box<T> DecodePrior(const PriorPredictions& given, Index row, Index label) {
  const Index priors = given.priors.shape()[1];
  const Index sets = given.offsets.shape()[2];
  Box<T> offsets = BoxAt<T>(given.offsets, 4 * (row * sets + label % sets));
  if (given.scales_offsets) {
    const Box<T> factors = BoxAt<T>(given.priors, 4 * (priors + row % priors));
    for (int k = 0; k < 4; ++k) offsets[k] *= factors[k];
  }
  Box<T> box = MoveBox(given.code, BoxAt<T>(given.priors, 4 * (row % priors)), offsets,
                       static_cast<T>(given.border));
  if (given.clips) CutBox(box, static_cast<T>(given.right), static_cast<T>(given.bottom));
  return box;
}

template <typename T>
void AddAnchorsOfImage(const AnchorPredictions& given, Index image, Detections& found) {
  const Index anchors = given.anchors.shape()[0];
  const Index width = given.scores.shape()[3];
  const Index plane = given.scores.shape().count(2);
  const Shape& size_shape = given.image_sizes.shape();
  const T* size = given.image_sizes.host<const T>().data() + image % size_shape[0] * size_shape[1];
  const T least_height = static_cast<T>(given.least_size) * size[2];
  const T least_width = static_cast<T>(given.least_size) * size[size_shape[1] > 3 ? 3 : 2];
  const T* scores = given.scores.host<const T>().data() + (2 * image + 1) * anchors * plane;
  for (Index origin = 0; origin < plane * anchors; ++origin) {
    const Index pixel = origin / anchors;
    const Index anchor = origin % anchors;
    Box<T> box = BoxAt<T>(given.anchors, 4 * anchor);
    for (int k = 0; k < 4; ++k) {
      const Index steps = k % 2 == 0 ? pixel % width : pixel / width;
      box[k] += static_cast<T>(steps) * static_cast<T>(given.stride);
    }
    const Index first = 4 * (image * anchors + anchor) * plane + pixel;
    box = MoveBox(BoxCode::kCenterSize, box, BoxAt<T>(given.offsets, first, plane), T{1});
    CutBox(box, size[1] - 1, size[0] - 1);
    const T score = scores[anchor * plane + pixel];
    if (box[2] - box[0] + 1 >= least_width && box[3] - box[1] + 1 >= least_height &&
        !std::isnan(score)) {
      found.push_back(CandidateOf(box, score, image, 0, origin));
    }
  }
}

}  // namespace

Detections FindCandidates(const PriorPredictions& predictions) {
  const Index priors = predictions.scores.shape()[1];
  const Index classes = predictions.scores.shape()[2];
  const Index rows = predictions.scores.shape().count(0, 2);
  Detections found;
  WithRealType(predictions.scores.type(), [&]<typename T>(T) {
    const T* scores = predictions.scores.host<const T>().data();
    for (Index row = 0; row < rows; ++row) {
      for (Index label = 0; label < classes; ++label) {
        const T score = scores[row * classes + label];
        if (score > predictions.threshold && label != predictions.background) {
          found.push_back(CandidateOf(DecodePrior<T>(predictions, row, label), score, row / priors,
                                      label, row % priors));
        }
      }
    }
  });
  return found;
}

Detections FindCandidates(const AnchorPredictions& predictions) {
  Detections found;
  WithRealType(predictions.scores.type(), [&]<typename T>(T) {
    for (Index image = 0; image < predictions.scores.shape()[0]; ++image) {
      AddAnchorsOfImage<T>(predictions, image, found);
    }
  });
  return found;
}

}  // namespace caffe::ops::host
