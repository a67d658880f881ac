#include "caffe/io/preparer.hpp"

#include "caffe/io/datum.hpp"
#include "caffe/io/image_effects.hpp"

namespace caffe::io {
namespace {

/// The filters that make the pixels `wanted` of a resized part from those of a sampling.
std::pair<ops::Taps, ops::Taps> TapsFor(const Region& part, ImageSize resized, const Region& wanted,
                                        const Picture::Sampling& sampling,
                                        Interpolation interpolation) {
  const double step = sampling.step;
  const Region moved = part.Moved(-sampling.left, -sampling.top);
  return {AntialiasingTaps({moved.y / step, (moved.y + moved.height) / step, resized.height,
                            wanted.y, wanted.height},
                           interpolation),
          AntialiasingTaps({moved.x / step, (moved.x + moved.width) / step, resized.width, wanted.x,
                            wanted.width},
                           interpolation)};
}

Datum NearestLabels(const Datum& mask, const Region& part, ImageSize resized,
                    const Region& wanted) {
  const auto [down, across] = TapsFor(part, resized, wanted, {}, ResizeParameter::NEAREST);
  return Filter(mask, WholeOf(mask), down, across);
}

/// Where `frame` meets the resized part; one pixel of that part if they do not meet.
Region WantedOf(const Placement& placement, const Region& frame) {
  const Region shared = frame.Within(Region::Of(placement.resized));
  return shared.empty() ? Region{0, 0, 1, 1} : shared;
}

}  // namespace

Datum Rendering::Shown() const {
  Datum shown = Reframe(*pixels, view.crop, {});
  if (view.is_mirrored) Mirror(shown);
  return shown;
}

Preparer::Preparer(const TransformationParameter& settings, Phase phase,
                   SmallPictures small_pictures, const BlobProto* mean)
    : settings_(settings),
      transformer_(settings, phase, mean),
      placer_(settings, phase, small_pictures),
      fill_(InPictureOrder(
          settings, settings.pad_value().empty() ? settings.mean_value() : settings.pad_value())),
      distorts_(phase == TRAIN && settings.has_distort_param()) {
  CheckDistortion(settings.distort_param());
  CheckNoise(settings.noise_param());
  const RectangleSampler erasures("erase_param", settings.erase_param());
  if (phase == TRAIN && settings.has_erase_param()) erasures_ = erasures;
  const bool moves_pixels = settings.has_random_aspect_ratio_param() || settings.pad() > 0 ||
                            settings.max_rotation_angle() > 0 || settings.has_erase_param() ||
                            settings.has_mix_param();
  if (moves_pixels && !settings.mean_file().empty()) {
    throw ConfigError(
        "a mean_file does not go with random_aspect_ratio_param, pad, max_rotation_angle, "
        "erase_param or mix_param. Use mean_value.");
  }
}

Shape Preparer::ResultShape(const Shape& picture) const {
  const Region window = Place(picture, {}).window;
  return {picture[0], window.height, window.width};
}

Placement Preparer::Place(const Shape& picture, RandomKey key) const {
  CheckValuesPerChannel("pad_value", settings_.pad_value_size(), picture[0]);
  CheckValuesPerChannel("pad_value", settings_.resize_param().pad_value_size(), picture[0]);
  return placer_.Place(picture, transformer_, key);
}

void Preparer::Apply(const Picture& picture, RandomKey key, const Tensor& result) const {
  const Rendering rendering = Render(picture, key);
  picture.Naming([&] { transformer_.Apply(*rendering.pixels, rendering.view, result); });
}

Rendering Preparer::Render(const Picture& picture, RandomKey key) const {
  return picture.Naming([&]() -> Rendering {
    const Placement placement = Place(picture.shape(), key);
    const Region& window = placement.window;
    const Region whole = Region::Of(picture.size());
    // A mean image lies under the whole canvas.
    const Region frame = settings_.mean_file().empty() ? window : placement.canvas;
    const bool has_effects =
        placement.degrees != 0 || distorts_ || erasures_ || settings_.has_noise_param();
    const bool is_plain_crop = !has_effects && placement.part == whole &&
                               placement.resized == picture.size() && frame.Within(whole) == frame;
    // That needs no copy, but a batch should not keep large pictures for the sake of small crops.
    if (is_plain_crop && picture.shape().count(1) <= Index{2} * frame.height * frame.width) {
      const auto [pixels, held] = picture.Read(SamplingOf(picture), frame);
      return {pixels, {window.Moved(-held.x, -held.y), placement.is_mirrored}};
    }
    Datum image = Draw(picture, placement, frame);
    AddEffects(placement, key, image);
    return {std::make_shared<const Datum>(std::move(image)),
            {window.Moved(-frame.x, -frame.y), placement.is_mirrored}};
  });
}

Picture Preparer::Decoded(const Picture& picture) const {
  return picture.Decoded(SamplingOf(picture));
}

Picture::Sampling Preparer::SamplingOf(const Picture& picture) const {
  const bool is_filtered = settings_.interp_mode() != ResizeParameter::NEAREST;
  return picture.SamplingFor(is_filtered ? placer_.HarmlessReduction(picture.size()) : 1);
}

Datum Preparer::Draw(const Picture& picture, const Placement& placement,
                     const Region& frame) const {
  const Picture::Sampling sampling = SamplingOf(picture);
  const auto [height, width] = placement.resized;
  if (settings_.has_resize_param()) {
    const ResizeParameter& given = settings_.resize_param();
    const Datum resized = ResizeRegion(*picture.Read(sampling, placement.part).pixels,
                                       placement.part, height, width, placement.interpolation);
    if (given.resize_mode() != ResizeParameter::FIT_LARGE_SIZE_AND_PAD) {
      return Reframe(resized, frame, fill_);
    }
    const Region& canvas = placement.canvas;
    return Reframe(Reframe(resized, canvas, FloatsOf(given.pad_value()), given.pad_mode()),
                   frame.Moved(-canvas.x, -canvas.y), {});
  }
  const Region wanted = WantedOf(placement, frame);
  if (placement.part == Region::Of(picture.size()) && placement.resized == picture.size()) {
    const auto [pixels, held] = picture.Read(sampling, wanted);
    return Reframe(*pixels, frame.Moved(-held.x, -held.y), fill_);
  }
  const auto [down, across] =
      TapsFor(placement.part, placement.resized, wanted, sampling, placement.interpolation);
  const auto [pixels, held] = picture.Read(sampling, ReachOf(down, across));
  Datum image = Filter(*pixels, held, down, across);
  if (wanted != frame) image = Reframe(image, frame.Moved(-wanted.x, -wanted.y), fill_);
  return image;
}

void Preparer::AddEffects(const Placement& placement, RandomKey key, Datum& image) const {
  if (placement.degrees != 0) {
    image = Rotate(image, placement.degrees, fill_, placement.interpolation);
  }
  if (distorts_) Distort(settings_.distort_param(), StreamOf(PreparingStep::kDistort, key), image);
  if (settings_.has_noise_param()) {
    AddNoise(settings_.noise_param(), StreamOf(PreparingStep::kNoise, key), image);
  }
  if (!erasures_) return;
  constexpr Index kAttempts = 10;
  RandomSequence random = StreamOf(PreparingStep::kErase, key);
  if (random.Uniform() >= settings_.erase_param().prob()) return;
  if (const auto part = erasures_->Draw(SizeOfImage(image), 1, kAttempts, random)) {
    FillRegion(*part, fill_, image);
  }
}

Datum PlaceMask(const Datum& mask, const Placement& placement, float outside) {
  const std::span fill(&outside, 1);
  const Region wanted = WantedOf(placement, placement.window);
  Datum placed = Reframe(WithFloats(NearestLabels(mask, placement.part, placement.resized, wanted)),
                         placement.window.Moved(-wanted.x, -wanted.y), fill);
  if (placement.degrees != 0) {
    placed = Rotate(placed, placement.degrees, fill, ResizeParameter::NEAREST);
  }
  if (placement.is_mirrored) Mirror(placed);
  return placed;
}

Datum ResizeMask(const Datum& mask, ImageSize size) {
  return NearestLabels(mask, WholeOf(mask), size, Region::Of(size));
}

}  // namespace caffe::io
