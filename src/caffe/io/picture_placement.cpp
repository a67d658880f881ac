#include "caffe/io/picture_placement.hpp"

#include <algorithm>
#include <cmath>

#include "caffe/io/augmentation.hpp"
#include "caffe/io/image_effects.hpp"

namespace caffe::io {
namespace {

/// The largest central part of an image with this width over height.
Region CentralPart(ImageSize image, double aspect) {
  const ImageSize size =
      CheckedSize(std::min<double>(image.height, std::round(image.width / aspect)),
                  std::min<double>(image.width, std::round(image.height * aspect)));
  return {(image.width - size.width) / 2, (image.height - size.height) / 2, size.width,
          size.height};
}

/// Intel Caffe's place for the filter.
const ResizeParameter& FilterSettingsOf(const TransformationParameter& settings) {
  return settings.has_random_resize_param() ? settings.random_resize_param().resize_param()
                                            : settings.random_aspect_ratio_param().resize_param();
}

}  // namespace

RectangleSampler::RectangleSampler(std::string_view block, double least_area, double most_area,
                                   double change)
    : least_area_(least_area), most_area_(most_area), most_stretch_(std::max(change, 1 / change)) {
  if (least_area <= 0 || least_area > most_area || most_area > 1) {
    throw ConfigError("{} needs 0 < min_area_ratio <= max_area_ratio <= 1", block);
  }
  if (change <= 0) throw ConfigError("{} needs an aspect_ratio_change above 0", block);
}

std::optional<Region> RectangleSampler::Draw(ImageSize image, double aspect, Index attempts,
                                             RandomSequence& random) const {
  for (; attempts > 0; --attempts) {
    const double area = DrawBetween(random, least_area_, most_area_) * image.height * image.width;
    const double ratio = aspect * std::pow(most_stretch_, DrawBetween(random, -1, 1));
    const double height = std::round(std::sqrt(area / ratio));
    const double width = std::round(std::sqrt(area * ratio));
    if (height < 1 || width < 1 || height > image.height || width > image.width) continue;
    const ImageSize size = CheckedSize(height, width);
    const auto top = static_cast<int>(random.Below(image.height - size.height + 1));
    const auto left = static_cast<int>(random.Below(image.width - size.width + 1));
    return Region::Of(size).Moved(left, top);
  }
  return std::nullopt;
}

Placer::Placer(const TransformationParameter& settings, Phase phase, SmallPictures small_pictures)
    : settings_(settings), is_random_(phase == TRAIN), crop_{1, 1} {
  if (small_pictures == SmallPictures::kPadded || settings.has_random_aspect_ratio_param()) {
    crop_ = CheckedSize(std::max(settings.crop_size(), settings.crop_h()),
                        std::max(settings.crop_size(), settings.crop_w()));
  }
  if (settings.has_random_aspect_ratio_param()) {
    parts_.emplace("random_aspect_ratio_param", settings.random_aspect_ratio_param());
  }
  CheckSettings();
}

void Placer::CheckSettings() const {
  const bool resizes[] = {settings_.short_side() > 0, settings_.has_random_resize_param(),
                          settings_.scale_factors_size() > 0, parts_.has_value(),
                          settings_.has_resize_param()};
  if (std::ranges::count(resizes, true) > 1) {
    throw ConfigError(
        "transform_param takes only one of short_side, random_resize_param, scale_factors, "
        "random_aspect_ratio_param and resize_param");
  }
  if (settings_.has_resize_param()) CheckResizeSettings(settings_.resize_param());
  const RandomResizeParameter& sides = settings_.random_resize_param();
  if (settings_.has_random_resize_param() &&
      (sides.min_size() == 0 || sides.min_size() > sides.max_size())) {
    throw ConfigError("random_resize_param needs 0 < min_size <= max_size");
  }
  if (parts_ && settings_.crop_size() == 0 && settings_.crop_h() == 0) {
    throw ConfigError("random_aspect_ratio_param needs a crop_size, or crop_h and crop_w");
  }
  constexpr std::uint32_t kMostAttempts = 100'000;
  if (settings_.random_aspect_ratio_param().max_attempt() > kMostAttempts) {
    throw ConfigError("max_attempt is {}, and the limit is {}",
                      settings_.random_aspect_ratio_param().max_attempt(), kMostAttempts);
  }
  ResizeParameter others = FilterSettingsOf(settings_);
  others.clear_interp_mode();
  if (others.ByteSizeLong() > 0) {
    throw ConfigError(
        "the resize_param within random_resize_param or random_aspect_ratio_param takes only "
        "interp_mode");
  }
}

Placement Placer::Place(const Shape& picture, const Transformer& transformer, RandomKey key) const {
  Placement placement{};
  Resize({static_cast<int>(picture[1]), static_cast<int>(picture[2])},
         StreamOf(PreparingStep::kResize, key), placement);

  Region& canvas = placement.canvas;
  const double pad = settings_.pad();
  const ImageSize padded = CheckedSize(std::max<double>(canvas.height + 2 * pad, crop_.height),
                                       std::max<double>(canvas.width + 2 * pad, crop_.width));
  canvas =
      Region::Of(padded).Moved(canvas.x - static_cast<int>(pad), canvas.y - static_cast<int>(pad));

  const auto [crop, is_mirrored] =
      transformer.ChooseView({picture[0], padded.height, padded.width}, key);
  placement.window = crop.Moved(canvas.x, canvas.y);
  placement.is_mirrored = is_mirrored;
  if (const double most = settings_.max_rotation_angle(); is_random_ && most > 0) {
    RandomSequence random = StreamOf(PreparingStep::kRotate, key);
    placement.degrees = DrawBetween(random, -most, most);
  }
  return placement;
}

void Placer::Resize(ImageSize picture, RandomSequence random, Placement& placement) const {
  placement.part = Region::Of(picture);
  if (settings_.has_resize_param()) {
    const auto [inner, result] = PlanResize(settings_.resize_param(), picture);
    placement.resized = inner.size();
    placement.canvas = Region::Of(result).Moved(-inner.x, -inner.y);
    placement.interpolation = DrawInterpolation(settings_.resize_param(), random);
    return;
  }
  placement.resized = picture;
  if (parts_) {
    placement.part = ChoosePart(picture, random);
    placement.resized = crop_;
  } else if (const double side = ChooseShortSide(random); side > 0) {
    const int shorter = std::min(picture.height, picture.width);
    placement.resized =
        CheckedSize(side * picture.height / shorter, side * picture.width / shorter);
  } else if (is_random_ && settings_.scale_factors_size() > 0) {
    const double factor =
        settings_.scale_factors(static_cast<int>(random.Below(settings_.scale_factors_size())));
    placement.resized =
        CheckedSize(std::round(factor * picture.height), std::round(factor * picture.width));
  }
  placement.canvas = Region::Of(placement.resized);
  const ResizeParameter& filters = FilterSettingsOf(settings_);
  placement.interpolation = settings_.interp_mode();
  if (!filters.interp_mode().empty()) {
    placement.interpolation =
        is_random_ ? DrawInterpolation(filters, random) : filters.interp_mode(0);
  }
}

Region Placer::ChoosePart(ImageSize picture, RandomSequence& random) const {
  const double aspect = static_cast<double>(crop_.width) / crop_.height;
  if (!is_random_) return CentralPart(picture, aspect);
  const Index attempts = settings_.random_aspect_ratio_param().max_attempt();
  if (const std::optional<Region> part = parts_->Draw(picture, aspect, attempts, random)) {
    return *part;
  }
  return CentralPart(picture,
                     std::clamp(static_cast<double>(picture.width) / picture.height,
                                aspect / parts_->most_stretch(), aspect * parts_->most_stretch()));
}

double Placer::ChooseShortSide(RandomSequence& random) const {
  if (!settings_.has_random_resize_param()) return settings_.short_side();
  const RandomResizeParameter& sides = settings_.random_resize_param();
  const std::uint32_t range = sides.max_size() - sides.min_size();
  const std::uint32_t more = is_random_ ? random.Below(range + 1) : range / 2;
  return sides.min_size() + more;
}

double Placer::HarmlessReduction(ImageSize picture) const {
  // The filter is left to shrink by this much, which hides how the first step was done.
  constexpr double kLeftToFilter = 2;
  const double height = picture.height;
  const double width = picture.width;
  if (parts_) {
    const double of_largest = std::min(height / crop_.height, width / crop_.width) / kLeftToFilter;
    // Even the smallest part keeps a pixel for each of the crop's.
    const double of_smallest = std::sqrt(parts_->least_area() * height * width /
                                         parts_->most_stretch() / crop_.height / crop_.width);
    return is_random_ ? std::min(of_largest, of_smallest) : of_largest;
  }
  const double side = std::max(settings_.short_side(), settings_.random_resize_param().max_size());
  return side > 0 ? std::min(height, width) / side / kLeftToFilter : 1;
}

}  // namespace caffe::io
