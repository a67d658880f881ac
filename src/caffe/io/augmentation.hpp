// SSD's random changes to a picture, which its boxes follow.
#pragma once

#include <optional>
#include <vector>

#include "caffe/io/transformer.hpp"
#include "caffe/ops/detect/true_boxes.hpp"

namespace caffe::io {

/// A decoded image, and boxes that are shares of it.
struct Scene {
  Datum image;
  std::vector<ops::TrueBox> objects;
};

/// Where a resized picture lies in the result, which may have margins.
struct ResizePlan {
  ops::Box<double> ShareOfPicture() const;

  Region picture;
  ImageSize result;
};

/// Throws ConfigError.
void CheckResizeSettings(const ResizeParameter& settings);
ResizePlan PlanResize(const ResizeParameter& settings, ImageSize original);
Interpolation DrawInterpolation(const ResizeParameter& settings, RandomSequence random);

/// Whether the settings ask for a step that a Transformer does not take.
bool AsksForAugmentation(const TransformationParameter& settings);

/// Thread-safe.
class Augmenter {
 public:
  /// Throws ConfigError for settings that cannot be right.
  Augmenter(const TransformationParameter& settings, const AnnotatedDataParameter& samplers);

  /// Distorts, expands, crops, resizes and adds noise. All choices follow from streams below `key`.
  void Apply(RandomKey key, Scene& scene) const;
  /// Moves the boxes to where they are once a Transformer has taken that view of the image.
  void FollowView(const Transformer::View& view, Scene& scene) const;

 private:
  /// A frame around the image. Frames are in the image's pixels.
  Region Expand(RandomSequence random, const Region& image) const;
  /// A part of `canvas`, of which `objects` are shares.
  std::optional<Region> Sample(RandomSequence random, const Region& canvas,
                               std::span<const ops::TrueBox> objects) const;
  void Resize(RandomSequence random, Scene& scene) const;
  /// Keeps the objects that outlast a crop of `whole` to `part`, as shares of that.
  void Crop(const Region& whole, const Region& part, std::vector<ops::TrueBox>& objects) const;

  TransformationParameter settings_;
  std::vector<BatchSampler> samplers_;
};

}  // namespace caffe::io
