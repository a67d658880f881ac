// The geometry of a TransformationParameter: what of a picture its result shows.
#pragma once

#include <optional>

#include "caffe/core/random.hpp"
#include "caffe/io/transformer.hpp"

namespace caffe::io {

/// Each step has a stream of its own, so that one step's settings do not change another's draws.
enum class PreparingStep { kResize, kRotate, kDistort, kNoise, kErase, kMix };
inline RandomSequence StreamOf(PreparingStep step, RandomKey key) {
  return RandomSequence(key.Derive(static_cast<int>(step)));
}

/// The steps in their order.
struct Placement {
  Region part;        ///< Of the picture: all of it, but for a random resized crop.
  ImageSize resized;  ///< The size that the part is given.
  Interpolation interpolation;
  Region canvas;  ///< The resized part with its padding, in that part's pixels.
  Region window;  ///< What the crop keeps of the canvas, in the same pixels.
  double degrees;
  bool is_mirrored;
};

/// Draws rectangles within an image, by their area and their aspect.
class RectangleSampler {
 public:
  /// From a RandomAspectRatioParameter or an EraseParameter. Throws ConfigError.
  template <typename Settings>
  RectangleSampler(std::string_view block, const Settings& settings)
      : RectangleSampler(block, settings.min_area_ratio(), settings.max_area_ratio(),
                         settings.aspect_ratio_change()) {}

  /// With about this width over height. Nothing if no attempt fits.
  std::optional<Region> Draw(ImageSize image, double aspect, Index attempts,
                             RandomSequence& random) const;
  double least_area() const { return least_area_; }
  /// At least 1.
  double most_stretch() const { return most_stretch_; }

 private:
  RectangleSampler(std::string_view block, double least_area, double most_area, double change);

  double least_area_;
  double most_area_;
  double most_stretch_;
};

/// What becomes of a picture that is smaller than the crop.
enum class SmallPictures { kRefused, kPadded };

/// Thread-safe.
class Placer {
 public:
  /// Throws ConfigError for settings that cannot be right.
  Placer(const TransformationParameter& settings, Phase phase, SmallPictures small_pictures);

  /// `transformer` has the same settings. It crops and mirrors, and checks that the picture suits.
  Placement Place(const Shape& picture, const Transformer& transformer, RandomKey key) const;
  /// By how much a picture may be shrunk beforehand with no visible loss, whatever the key.
  double HarmlessReduction(ImageSize picture) const;

 private:
  void CheckSettings() const;
  /// Sets the first four of `placement`.
  void Resize(ImageSize picture, RandomSequence random, Placement& placement) const;
  Region ChoosePart(ImageSize picture, RandomSequence& random) const;
  double ChooseShortSide(RandomSequence& random) const;

  TransformationParameter settings_;
  bool is_random_;
  ImageSize crop_;
  std::optional<RectangleSampler> parts_;
};

}  // namespace caffe::io
