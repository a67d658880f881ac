#pragma once

#include <optional>
#include <string>
#include <vector>

#include "caffe/core/random.hpp"
#include "caffe/core/tensor.hpp"
#include "caffe/io/image.hpp"
#include "caffe/ops/pixels/normalize.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe::io {

/// What is subtracted from images: a `mean_file`, one `mean_value` for each channel or for all, or
/// nothing.
class Mean {
 public:
  /// `contents`, if given, stand in for those of the `mean_file`.
  explicit Mean(const TransformationParameter& settings, const BlobProto* contents = nullptr);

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

/// Throws ConfigError unless an image has the shape of the others in its batch.
void RequireBatchShape(const Shape& image, const Shape& others);

/// Values for each channel or for all, from the order in which the net has its channels to that of
/// the pictures.
std::vector<float> InPictureOrder(const TransformationParameter& settings,
                                  const google::protobuf::RepeatedField<float>& values);

/// result = (image - mean) * scale / std_value, then cropped and mirrored, and made RGB if asked.
/// The crop is random in phase TRAIN and central in TEST; mirroring is random in both. Thread-safe.
class Transformer {
 public:
  /// What the result shows of an image.
  struct View {
    Region crop;
    bool is_mirrored;
  };

  /// `mean` is as for Mean.
  Transformer(const TransformationParameter& settings, Phase phase,
              const BlobProto* mean = nullptr);

  /// How encoded datums are to be decoded.
  Colour colour() const { return colour_; }
  /// Both shapes are channels x height x width.
  Shape ResultShape(const Shape& image) const;
  /// As Apply chooses it with the same key.
  View ChooseView(const Shape& image, RandomKey key) const;

  /// `result` is a host tensor of floats or doubles whose last three axes are the ResultShape.
  /// `key` decides the crop and the mirroring.
  void Apply(const Datum& image, RandomKey key, const Tensor& result) const;
  /// The same with a view of the caller's choice. For an image of bytes that has a ScalingOf,
  /// `result` may be of bytes too, and then lacks just that.
  void Apply(const Datum& image, const View& view, const Tensor& result) const;
  /// The arithmetic for so many channels, unless it is more than a ChannelScaling can hold.
  std::optional<ops::ChannelScaling> ScalingOf(Index channels) const;
  /// Apply for an image in a host tensor of the result's type.
  void Apply(const Tensor& image, RandomKey key, const Tensor& result) const;

 private:
  template <typename Pixel, typename T>
  void ApplyTo(const Pixel* pixels, const Shape& shape, const View& view,
               const Tensor& result) const;
  /// The channel of an image that one of the result shows.
  Index SourceOf(Index channel, Index channels) const;
  float FactorOf(Index source) const { return factors_[factors_.size() == 1 ? 0 : source]; }

  Mean mean_;
  std::vector<float> factors_;  ///< For each channel of the images, or one for all.
  bool gives_rgb_;
  Index crop_height_;
  Index crop_width_;
  bool crops_at_random_;
  bool mirrors_;
  Colour colour_ = Colour::kAsStored;
};

}  // namespace caffe::io
