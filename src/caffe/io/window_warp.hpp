#pragma once

#include "caffe/core/tensor.hpp"
#include "caffe/io/image.hpp"
#include "caffe/io/transformer.hpp"

namespace caffe::io {

/// Stretches a region of an image to a square, as R-CNN does.
struct WindowWarp {
  /// Writes (pixels - mean) * scale to `result`, a host tensor of one square image. Where the
  /// region and its context lie outside the image, the result is 0.
  void Apply(const Datum& image, const Region& region, bool mirrored, const Tensor& result) const;

  /// Throws ConfigError unless the settings suit a result of this shape: channels x size x size.
  void CheckSuits(const Shape& result) const;

  Mean mean;  ///< The centre of a mean image is used.
  float scale;
  int context_pad;    ///< The width, in the result, of a border of what surrounds the region.
  bool keeps_aspect;  ///< The region is widened to a square first.
};

}  // namespace caffe::io
