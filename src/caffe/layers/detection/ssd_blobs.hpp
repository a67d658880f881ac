// The shapes of the blobs that SSD's layers share. Each function throws ConfigError.
#pragma once

#include <string_view>

#include "caffe/layers/builtin_layer.hpp"

namespace caffe {

/// The first three bottoms, as the ops see them.
struct PredictionShapes {
  static PredictionShapes Of(Blobs bottom, Index classes, bool shares_offsets,
                             bool needs_variances) {
    const Shape& priors = bottom[2].shape();
    if (priors.rank() < 3 || priors[0] < 1 || priors[1] < (needs_variances ? 2 : 1) ||
        priors.count(2) % 4 != 0) {
      throw ConfigError("the third bottom is {}, but must be priors: 1 x 2 x a multiple of 4",
                        priors);
    }
    const Index images = bottom[0].shape().rank() > 0 ? bottom[0].shape()[0] : 1;
    const Index count = priors.count(2) / 4;
    return {ForEachPrior("offsets", bottom[0], {images, count, shares_offsets ? 1 : classes, 4}),
            ForEachPrior("scores", bottom[1], {images, count, classes}),
            {priors[1], count, 4}};
  }

  Shape offsets;
  Shape scores;
  Shape priors;

 private:
  static Shape ForEachPrior(std::string_view what, const Variable& blob, const Shape& shape) {
    if (blob.count() == shape.count()) return shape;
    throw ConfigError(
        "the {} are {}, but {} images with {} priors need {} for each prior. Check num_classes, "
        "and that each PriorBox makes as many boxes as the convolutions beside it predict.",
        what, blob.shape(), shape[0], shape[1], shape.count(2));
  }
};

/// A blob whose last axis is `columns`, as a matrix.
inline Shape RowsOf(std::string_view what, const Variable& blob, Index columns) {
  const Shape& shape = blob.shape();
  if (shape.rank() < 2 || shape[shape.rank() - 1] != columns) {
    throw ConfigError("the {} are {}, but must be 1 x 1 x n x {}", what, shape, columns);
  }
  return {blob.count() / columns, columns};
}

/// `given` has the fields `num_classes` and `background_label_id`.
void CheckClassSettings(std::string_view block, const auto& given) {
  constexpr std::uint32_t kMostClasses = 1 << 24;  // Floats tell no more apart.
  if (given.num_classes() == 0 || given.num_classes() > kMostClasses) {
    throw ConfigError("{} needs num_classes, which counts the background, from 1 to {}", block,
                      kMostClasses);
  }
  if (given.background_label_id() >= given.num_classes()) {
    throw ConfigError("background_label_id is {}, but there are {} classes",
                      given.background_label_id(), given.num_classes());
  }
}

}  // namespace caffe
