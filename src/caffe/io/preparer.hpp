#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "caffe/io/picture.hpp"
#include "caffe/io/picture_placement.hpp"
#include "caffe/io/transformer.hpp"

namespace caffe::io {

/// A picture that lacks only a Transformer's work, with this view.
struct Rendering {
  /// Channels x height x width.
  Shape shape() const { return {pixels->channels(), view.crop.height, view.crop.width}; }
  /// What the view shows.
  Datum Shown() const;

  std::shared_ptr<const Datum> pixels;
  Transformer::View view;
};

/// Does to one picture all that a TransformationParameter asks of a Data or ImageData layer, but
/// the mixing. Every random choice follows from the key. Errors name the picture. Thread-safe.
class Preparer {
 public:
  /// Throws ConfigError for settings that cannot be right. `mean` is as for Mean.
  Preparer(const TransformationParameter& settings, Phase phase,
           SmallPictures small_pictures = SmallPictures::kRefused, const BlobProto* mean = nullptr);

  /// How encoded datums are to be decoded.
  Colour colour() const { return transformer_.colour(); }
  /// Both shapes are channels x height x width. A random size without a crop is that of one draw.
  Shape ResultShape(const Shape& picture) const;
  Placement Place(const Shape& picture, RandomKey key) const;
  /// `result` is a host tensor of floats or doubles whose last three axes are the ResultShape.
  void Apply(const Picture& picture, RandomKey key, const Tensor& result) const;

  /// Apply is this, and then the transformer's Apply.
  Rendering Render(const Picture& picture, RandomKey key) const;
  const Transformer& transformer() const { return transformer_; }
  /// A picture that gives the same results with no more decoding.
  Picture Decoded(const Picture& picture) const;

 private:
  Picture::Sampling SamplingOf(const Picture& picture) const;
  /// The pixels of `frame`, a part of the canvas.
  Datum Draw(const Picture& picture, const Placement& placement, const Region& frame) const;
  void AddEffects(const Placement& placement, RandomKey key, Datum& image) const;

  TransformationParameter settings_;
  Transformer transformer_;
  Placer placer_;
  std::vector<float> fill_;
  bool distorts_;
  std::optional<RectangleSampler> erasures_;
};

/// The labels of a picture's pixels, as floats, where a placement takes those pixels. None is
/// blended. `outside` is the label of what is not the picture.
Datum PlaceMask(const Datum& mask, const Placement& placement, float outside);
/// Each pixel gets the label that lies at its centre.
Datum ResizeMask(const Datum& mask, ImageSize size);

}  // namespace caffe::io
