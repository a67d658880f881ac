#include "caffe/io/augmentation.hpp"

#include <algorithm>
#include <cmath>

#include "caffe/base/error.hpp"
#include "caffe/io/datum.hpp"
#include "caffe/io/image_effects.hpp"

namespace caffe::io {
namespace {

using ShareBox = ops::Box<double>;

/// Each step has a stream of its own, so that one step's settings do not change another's draws.
enum AugmentationStream {
  kDistortStream,
  kExpandStream,
  kSampleStream,
  kResizeStream,
  kNoiseStream
};

/// `part` as shares of `whole`.
ShareBox ShareOf(const Region& whole, const Region& part) {
  const auto corners = [](const Region& region) {
    const double x = region.x;
    const double y = region.y;
    return ShareBox{x, y, x + region.width, y + region.height};
  };
  return ops::BoxWithin(corners(whole), corners(part));
}

void ExpressIn(const ShareBox& frame, std::vector<ops::TrueBox>& objects) {
  for (ops::TrueBox& object : objects) object.box = ops::BoxWithin(frame, object.box);
}

void CheckSampler(const BatchSampler& given) {
  const Sampler& shape = given.sampler();
  if (shape.min_scale() <= 0 || shape.min_scale() > shape.max_scale() || shape.max_scale() > 1) {
    throw ConfigError("a sampler needs 0 < min_scale <= max_scale <= 1");
  }
  if (shape.min_aspect_ratio() <= 0 || shape.min_aspect_ratio() > shape.max_aspect_ratio()) {
    throw ConfigError("a sampler needs 0 < min_aspect_ratio <= max_aspect_ratio");
  }
  constexpr std::uint32_t kMostTrials = 100'000;
  if (given.max_trials() > kMostTrials) {
    throw ConfigError("max_trials is {}, and the limit is {}", given.max_trials(), kMostTrials);
  }
}

ShareBox DrawWindow(const Sampler& sampler, RandomSequence& random) {
  const double scale = DrawBetween(random, sampler.min_scale(), sampler.max_scale());
  const double ratio =
      std::clamp(DrawBetween(random, sampler.min_aspect_ratio(), sampler.max_aspect_ratio()),
                 scale * scale, 1 / (scale * scale));
  const double width = std::min(scale * std::sqrt(ratio), 1.0);
  const double height = std::min(scale / std::sqrt(ratio), 1.0);
  const double left = DrawBetween(random, 0, 1 - width);
  const double top = DrawBetween(random, 0, 1 - height);
  return {left, top, left + width, top + height};
}

bool MeetsConstraint(const SampleConstraint& rule, const ShareBox& window, const ShareBox& box) {
  const double shared = ops::SharedArea(window, box);
  // In the bounds' own type, so that a box that is wholly inside has a coverage of just 1.
  const auto over = [&](double area) { return static_cast<float>(shared > 0 ? shared / area : 0); };
  const auto is_within = [](float value, float least, bool has_most, float most) {
    return value >= least && (!has_most || value <= most);
  };
  return is_within(static_cast<float>(ops::OverlapOf(window, box)), rule.min_jaccard_overlap(),
                   rule.has_max_jaccard_overlap(), rule.max_jaccard_overlap()) &&
         is_within(over(ops::AreaOf(window)), rule.min_sample_coverage(),
                   rule.has_max_sample_coverage(), rule.max_sample_coverage()) &&
         is_within(over(ops::AreaOf(box)), rule.min_object_coverage(),
                   rule.has_max_object_coverage(), rule.max_object_coverage());
}

void AddWindows(const BatchSampler& sampler, std::span<const ops::TrueBox> objects,
                RandomSequence& random, std::vector<ShareBox>& windows) {
  const SampleConstraint& rule = sampler.sample_constraint();
  const bool is_free = rule.ByteSizeLong() == 0;
  std::uint32_t wanted = sampler.has_max_sample() ? sampler.max_sample() : sampler.max_trials();
  for (std::uint32_t trial = 0; trial < sampler.max_trials() && wanted > 0; ++trial) {
    const ShareBox window = DrawWindow(sampler.sampler(), random);
    const auto suits = [&](const ops::TrueBox& object) {
      return MeetsConstraint(rule, window, object.box);
    };
    if (!is_free && std::ranges::none_of(objects, suits)) continue;
    windows.push_back(window);
    --wanted;
  }
}

bool IsEmitted(const EmitConstraint& rule, const ShareBox& window, const ShareBox& box) {
  if (rule.emit_type() == EmitConstraint::MIN_OVERLAP) {
    return ops::SharedArea(window, box) > rule.emit_overlap() * ops::AreaOf(box);
  }
  const double x = (box[0] + box[2]) / 2;
  const double y = (box[1] + box[3]) / 2;
  return x >= window[0] && x <= window[2] && y >= window[1] && y <= window[3];
}

}  // namespace

ShareBox ResizePlan::ShareOfPicture() const {
  return ShareOf({0, 0, result.width, result.height}, picture);
}

void CheckResizeSettings(const ResizeParameter& settings) {
  if (settings.height() == 0 || settings.width() == 0) {
    throw ConfigError("resize_param needs a height and a width");
  }
  CheckedSize(settings.height(), settings.width());
  if (settings.prob() != 1) {
    throw ConfigError("resize_param.prob is {:g}, but must be 1: every image is resized",
                      settings.prob());
  }
  if (settings.height_scale() != 0 || settings.width_scale() != 0) {
    throw ConfigError(
        "resize_param's height_scale and width_scale have no effect: boxes are always shares of "
        "their image. Remove them.");
  }
  const bool sets_padding =
      settings.pad_mode() != ResizeParameter::CONSTANT || settings.pad_value_size() > 0;
  if (sets_padding && settings.resize_mode() != ResizeParameter::FIT_LARGE_SIZE_AND_PAD) {
    throw ConfigError("pad_mode and pad_value have no effect without FIT_LARGE_SIZE_AND_PAD");
  }
}

ResizePlan PlanResize(const ResizeParameter& settings, ImageSize original) {
  const double height = settings.height();
  const double width = settings.width();
  const ImageSize asked = CheckedSize(height, width);
  if (settings.resize_mode() == ResizeParameter::WARP) {
    return {{0, 0, asked.width, asked.height}, asked};
  }
  const bool covers = settings.resize_mode() == ResizeParameter::FIT_SMALL_SIZE;
  const bool is_wider = original.width * height > width * original.height;
  const ImageSize scaled = is_wider == covers
                               ? CheckedSize(height, height * original.width / original.height)
                               : CheckedSize(width * original.height / original.width, width);
  const ImageSize result = covers ? scaled : asked;
  return {{(result.width - scaled.width) / 2, (result.height - scaled.height) / 2, scaled.width,
           scaled.height},
          result};
}

Interpolation DrawInterpolation(const ResizeParameter& settings, RandomSequence random) {
  if (settings.interp_mode().empty()) return ResizeParameter::LINEAR;
  return settings.interp_mode(static_cast<int>(random.Below(settings.interp_mode_size())));
}

bool AsksForAugmentation(const TransformationParameter& settings) {
  return settings.has_distort_param() || settings.has_expand_param() ||
         settings.has_resize_param() || settings.has_noise_param() ||
         settings.has_emit_constraint() || settings.short_side() > 0 ||
         settings.has_random_resize_param() || settings.scale_factors_size() > 0 ||
         settings.has_random_aspect_ratio_param() || settings.pad() > 0 ||
         settings.max_rotation_angle() > 0 || settings.has_erase_param() ||
         settings.has_mix_param();
}

Augmenter::Augmenter(const TransformationParameter& settings,
                     const AnnotatedDataParameter& samplers)
    : settings_(settings) {
  CheckDistortion(settings.distort_param());
  CheckNoise(settings.noise_param());
  if (settings.has_resize_param()) CheckResizeSettings(settings.resize_param());
  const EmitConstraint& emit = settings.emit_constraint();
  if (emit.emit_type() == EmitConstraint::CENTER && emit.has_emit_overlap()) {
    throw ConfigError("emit_overlap has no effect without emit_type: MIN_OVERLAP");
  }
  for (const BatchSampler& sampler : samplers.batch_sampler()) {
    CheckSampler(sampler);
    if (sampler.use_original_image()) samplers_.push_back(sampler);
  }
}

void Augmenter::Apply(RandomKey key, Scene& scene) const {
  const auto stream = [&](AugmentationStream step) { return RandomSequence(key.Derive(step)); };
  CheckValuesPerChannel("mean_value", settings_.mean_value_size(), ShapeOf(scene.image)[0]);
  if (settings_.has_distort_param()) {
    Distort(settings_.distort_param(), stream(kDistortStream), scene.image);
  }

  // The canvas is never drawn: only the part of it that is cropped.
  const Region whole = WholeOf(scene.image);
  Region frame = Expand(stream(kExpandStream), whole);
  ExpressIn(ShareOf(whole, frame), scene.objects);
  if (const std::optional<Region> part = Sample(stream(kSampleStream), frame, scene.objects)) {
    Crop(frame, *part, scene.objects);
    frame = *part;
  }
  if (frame != whole) {
    scene.image = Reframe(scene.image, frame, InPictureOrder(settings_, settings_.mean_value()));
  }

  if (settings_.has_resize_param()) Resize(stream(kResizeStream), scene);
  if (settings_.has_noise_param()) {
    AddNoise(settings_.noise_param(), stream(kNoiseStream), scene.image);
  }
}

void Augmenter::FollowView(const Transformer::View& view, Scene& scene) const {
  Crop(WholeOf(scene.image), view.crop, scene.objects);
  if (!view.is_mirrored) return;
  for (ops::TrueBox& object : scene.objects) {
    object.box = {1 - object.box[2], object.box[1], 1 - object.box[0], object.box[3]};
  }
}

Region Augmenter::Expand(RandomSequence random, const Region& image) const {
  const ExpansionParameter& given = settings_.expand_param();
  if (random.Uniform() >= given.prob()) return image;
  const double ratio = DrawBetween(random, 1, given.max_expand_ratio());
  const ImageSize canvas = CheckedSize(ratio * image.height, ratio * image.width);
  const auto left = static_cast<int>(random.Below(canvas.width - image.width + 1));
  const auto top = static_cast<int>(random.Below(canvas.height - image.height + 1));
  return {-left, -top, canvas.width, canvas.height};
}

std::optional<Region> Augmenter::Sample(RandomSequence random, const Region& canvas,
                                        std::span<const ops::TrueBox> objects) const {
  std::vector<ShareBox> windows;
  for (const BatchSampler& sampler : samplers_) AddWindows(sampler, objects, random, windows);
  if (windows.empty()) return std::nullopt;
  const ShareBox& window = windows[random.Below(windows.size())];
  const ImageSize size =
      CheckedSize((window[3] - window[1]) * canvas.height, (window[2] - window[0]) * canvas.width);
  const int left = std::min(static_cast<int>(window[0] * canvas.width), canvas.width - size.width);
  const int top =
      std::min(static_cast<int>(window[1] * canvas.height), canvas.height - size.height);
  return Region{canvas.x + left, canvas.y + top, size.width, size.height};
}

void Augmenter::Resize(RandomSequence random, Scene& scene) const {
  const ResizeParameter& given = settings_.resize_param();
  const Interpolation interpolation = DrawInterpolation(given, random);
  const auto [picture, result] = PlanResize(given, {scene.image.height(), scene.image.width()});
  scene.image =
      ResizeRegion(scene.image, WholeOf(scene.image), picture.height, picture.width, interpolation);
  if (given.resize_mode() != ResizeParameter::FIT_LARGE_SIZE_AND_PAD) return;

  CheckValuesPerChannel("pad_value", given.pad_value_size(), scene.image.channels());
  // No box reaches into the margins.
  const Region whole = WholeOf(scene.image);
  Crop(whole, whole, scene.objects);
  const Region frame{-picture.x, -picture.y, result.width, result.height};
  ExpressIn(ShareOf(whole, frame), scene.objects);
  scene.image = Reframe(scene.image, frame, FloatsOf(given.pad_value()), given.pad_mode());
}

void Augmenter::Crop(const Region& whole, const Region& part,
                     std::vector<ops::TrueBox>& objects) const {
  const ShareBox window = ShareOf(whole, part);
  std::erase_if(objects, [&](const ops::TrueBox& object) {
    return ops::SharedArea(window, object.box) == 0 ||
           (settings_.has_emit_constraint() &&
            !IsEmitted(settings_.emit_constraint(), window, object.box));
  });
  ExpressIn(window, objects);
  for (ops::TrueBox& object : objects) ops::CutBox(object.box, 1.0, 1.0);
}

}  // namespace caffe::io
