#include "caffe/model/preprocessing.hpp"

#include <fmt/ranges.h>
#include <glog/logging.h>

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/io/transformer.hpp"

namespace caffe {
namespace {

constexpr const char* kNameOfMeanImage = "the model's description";

std::string SummarizeResizing(const TransformationParameter& transform) {
  if (transform.short_side() > 0) return fmt::format("shorter side to {}", transform.short_side());
  if (transform.has_random_resize_param()) {
    const RandomResizeParameter& range = transform.random_resize_param();
    return fmt::format("shorter side to {}", (range.min_size() + range.max_size()) / 2);
  }
  if (!transform.has_resize_param()) return "scaled to cover the crop";
  const ResizeParameter& resize = transform.resize_param();
  return fmt::format("{} to {}x{}",
                     resize.resize_mode() == ResizeParameter::WARP ? "stretched" : "fitted",
                     resize.height(), resize.width());
}

std::string SummarizeArithmetic(const Preprocessing& settings) {
  const TransformationParameter& transform = settings.transform_param();
  std::string text = "x";
  if (settings.has_mean()) text = "(x - a mean image)";
  if (!transform.mean_value().empty()) {
    text = fmt::format("(x - {:g})", fmt::join(transform.mean_value(), ","));
  }
  if (transform.scale() != 1) text += fmt::format(" * {:g}", transform.scale());
  if (!transform.std_value().empty()) {
    text += fmt::format(" / {:g}", fmt::join(transform.std_value(), ","));
  }
  return text + " for x from 0 to 255";
}

TransformationParameter TransformationOf(const Preprocessing& settings) {
  TransformationParameter transform = WithoutAugmentation(settings.transform_param());
  if (settings.has_mean()) transform.set_mean_file(kNameOfMeanImage);
  return transform;
}

ops::Box<double> BoxOfRegion(const io::Region& region) {
  const double x = region.x;
  const double y = region.y;
  return {x, y, x + region.width, y + region.height};
}

bool MeanImageSuits(const Preprocessing& settings, Index channels) {
  try {
    return Preprocessor(settings, channels).FixedShape().has_value();
  } catch (const ConfigError&) {
    return false;
  }
}

void AverageUnsuitableMean(Index channels, Preprocessing& settings) {
  if (settings.has_mean() && !MeanImageSuits(settings, channels)) AverageMeanImage(settings);
}

}  // namespace

ops::Box<double> BoxInFrame(const ops::Box<double>& frame, ops::Box<double> shares) {
  for (int k = 0; k < 4; ++k) {
    shares[k] = frame[k % 2] + shares[k] * (frame[k % 2 + 2] - frame[k % 2]);
  }
  return shares;
}

bool IsBatchOfPictures(const Shape& shape) {
  return shape.rank() == 4 && (shape[1] == 1 || shape[1] == 3) && shape.count(1) > 0;
}

bool Resizes(const TransformationParameter& settings) {
  return settings.short_side() > 0 || settings.has_resize_param() ||
         settings.has_random_resize_param() || settings.has_random_aspect_ratio_param();
}

std::string Summarize(const Preprocessing& settings, Index channels) {
  const TransformationParameter& transform = settings.transform_param();
  std::vector<std::string> steps;
  if (settings.new_height() > 0) {
    steps.push_back(fmt::format("stretched to {}x{}", settings.new_height(), settings.new_width()));
  }
  if (Resizes(transform)) steps.push_back(SummarizeResizing(transform));
  if (transform.pad() > 0) steps.push_back(fmt::format("padded by {}", transform.pad()));
  if (const auto height = std::max(transform.crop_size(), transform.crop_h()); height > 0) {
    steps.push_back(fmt::format("the central {}x{}", height,
                                std::max(transform.crop_size(), transform.crop_w())));
  }
  const char* const order = transform.bgr2rgb() ? "RGB" : "BGR";
  steps.emplace_back(channels == 1 ? "grey" : order);
  steps.push_back(SummarizeArithmetic(settings));
  return fmt::to_string(fmt::join(steps, "; "));
}

TransformationParameter ColoursOf(const TransformationParameter& settings) {
  TransformationParameter colours;
  if (settings.bgr2rgb()) colours.set_bgr2rgb(true);
  if (settings.scale() != 1) colours.set_scale(settings.scale());
  *colours.mutable_mean_value() = settings.mean_value();
  *colours.mutable_std_value() = settings.std_value();
  return colours;
}

void StretchTo(const Shape& input, Preprocessing& settings) {
  *settings.mutable_transform_param() = ColoursOf(settings.transform_param());
  settings.set_new_height(input[2]);
  settings.set_new_width(input[3]);
}

void CropCentreTo(const Shape& input, Index short_side, Preprocessing& settings) {
  if (short_side < std::max(input[2], input[3])) {
    throw ConfigError("a shorter side of {} does not cover the net's input of {}", short_side,
                      input.Axes(2, 4));
  }
  settings.clear_new_height();
  settings.clear_new_width();
  TransformationParameter& transform = *settings.mutable_transform_param();
  transform = ColoursOf(transform);
  transform.set_short_side(short_side);
  SetCrop(input, transform);
}

void SetCrop(const Shape& input, TransformationParameter& settings) {
  if (input[2] == input[3]) return settings.set_crop_size(input[2]);
  settings.set_crop_h(input[2]);
  settings.set_crop_w(input[3]);
}

void AverageMeanImage(Preprocessing& settings) {
  if (!settings.has_mean()) return;
  const io::Mean mean(TransformationOf(settings), &settings.mean());
  const Shape& shape = mean.shape();
  for (Index channel = 0; channel < shape[0]; ++channel) {
    // The image is in BGR, and the values are in the net's order.
    const bool is_swapped = settings.transform_param().bgr2rgb() && shape[0] == 3;
    const float* const plane = mean.At(is_swapped ? 2 - channel : channel, 0, 0);
    const double sum = std::accumulate(plane, plane + shape.count(1), 0.0);
    settings.mutable_transform_param()->add_mean_value(
        static_cast<float>(sum / static_cast<double>(shape.count(1))));
  }
  settings.clear_mean();
}

void FitToInput(const Shape& input, Preprocessing& settings) {
  AverageUnsuitableMean(input[1], settings);
  const std::optional<Shape> fixed = Preprocessor(settings, input[1]).FixedShape();
  if (!fixed || *fixed == input.Axes(1, 4)) return;
  LOG(WARNING) << fmt::format(
      "The weights were trained on pictures of {}, but this net takes {}. Pictures are stretched "
      "to that.",
      *fixed, input.Axes(1, 4));
  StretchTo(input, settings);
  AverageUnsuitableMean(input[1], settings);
}

Preprocessor::Preprocessor(const Preprocessing& settings, Index channels)
    : format_{channels == 1 ? io::Colour::kGrey : io::Colour::kBgr,
              static_cast<int>(settings.new_height()), static_cast<int>(settings.new_width())},
      preparer_(TransformationOf(settings), TEST, io::SmallPictures::kRefused,
                settings.has_mean() ? &settings.mean() : nullptr) {
  if ((format_.height == 0) != (format_.width == 0) || format_.height < 0 || format_.width < 0) {
    throw ConfigError("new_height is {} and new_width is {}. Give both a size, or neither.",
                      settings.new_height(), settings.new_width());
  }
}

TransformationParameter WithoutAugmentation(TransformationParameter settings) {
  settings.clear_mirror();
  settings.clear_distort_param();
  settings.clear_expand_param();
  settings.clear_noise_param();
  settings.clear_emit_constraint();
  settings.clear_scale_factors();
  settings.clear_max_rotation_angle();
  settings.clear_erase_param();
  settings.clear_mix_param();
  settings.clear_use_gpu_transform();
  if (settings.resize_param().interp_mode_size() > 1) {
    settings.mutable_resize_param()->mutable_interp_mode()->Truncate(1);
  }
  return settings;
}

Preprocessor::Opened Preprocessor::Open(const PictureFile& file) const {
  return Open(file.contents ? io::Picture(*file.contents, format_.colour, file.path)
                            : io::Picture::FromFile(file.path, {format_.colour}));
}

Preprocessor::Opened Preprocessor::Open(const io::Picture& own) const {
  const io::Picture picture = own.Stretched(format_.height, format_.width);
  const io::Placement place = picture.Naming([&] { return preparer_.Place(picture.shape(), {}); });
  const ops::Box<double> shown =
      ops::BoxWithin(BoxOfRegion(io::Region::Of(place.resized)), BoxOfRegion(place.window));
  const ops::Box<double> part =
      ops::BoxWithin(BoxOfRegion(io::Region::Of(picture.size())), BoxOfRegion(place.part));
  return {picture,
          own.size(),
          {picture.shape()[0], place.window.height, place.window.width},
          BoxInFrame(part, shown)};
}

void Preprocessor::Apply(const Opened& picture, const Tensor& result) const {
  preparer_.Apply(picture.picture, {}, result);
}

std::optional<Shape> Preprocessor::FixedShape() const {
  const Index channels = format_.colour == io::Colour::kGrey ? 1 : 3;
  if (format_.height > 0) return preparer_.ResultShape({channels, format_.height, format_.width});
  // One picture that is wide and one that is tall, both larger than any crop.
  const Shape wide = preparer_.ResultShape({channels, 6000, 8000});
  const bool is_fixed = wide == preparer_.ResultShape({channels, 8000, 6000});
  return is_fixed ? std::optional(wide) : std::nullopt;
}

}  // namespace caffe
