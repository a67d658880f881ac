#pragma once

#include <string>
#include <vector>

#include "caffe/core/random.hpp"
#include "caffe/core/tensor.hpp"
#include "caffe/io/image.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe::io {

/// What is subtracted from images: a `mean_file`, one `mean_value` for each channel or for all, or
/// nothing.
class Mean {
 public:
  explicit Mean(const TransformationParameter& settings);

  bool is_image() const { return !file_.empty(); }
  /// Channels x height x width, if it is an image.
  const Shape& shape() const { return shape_; }
  /// Throws ConfigError unless it suits an image of this shape.
  void CheckSuits(const Shape& image) const;

  /// The mean from a pixel on to the end of its row, if it is an image; else one value for them
  /// all.
  const float* At(Index channel, Index y, Index x) const;

 private:
  std::string file_;
  Shape shape_;
  std::vector<float> values_;
};

/// result = (image - mean) * scale, then cropped and mirrored. The crop is random in phase TRAIN
/// and central in TEST; mirroring is random in both. Thread-safe.
class Transformer {
 public:
  /// What the result shows of an image.
  struct View {
    Region crop;
    bool is_mirrored;
  };

  Transformer(const TransformationParameter& settings, Phase phase);

  /// How encoded datums are to be decoded.
  Colour colour() const { return colour_; }
  /// Both shapes are channels x height x width.
  Shape ResultShape(const Shape& image) const;
  /// As Apply chooses it with the same key.
  View ChooseView(const Shape& image, RandomKey key) const;

  /// `result` is a host tensor of floats or doubles whose last three axes are the ResultShape.
  /// `key` decides the crop and the mirroring.
  void Apply(const Datum& image, RandomKey key, const Tensor& result) const;
  /// The same for an image in a host tensor of the result's type.
  void Apply(const Tensor& image, RandomKey key, const Tensor& result) const;

 private:
  template <typename Pixel, typename T>
  void ApplyTo(const Pixel* pixels, const Shape& shape, RandomKey key, const Tensor& result) const;

  Mean mean_;
  float scale_;
  Index crop_height_;
  Index crop_width_;
  bool crops_at_random_;
  bool mirrors_;
  Colour colour_ = Colour::kAsStored;
};

}  // namespace caffe::io
