#include "caffe/io/transformer.hpp"

#include <algorithm>

#include "caffe/base/error.hpp"
#include "caffe/core/variable.hpp"
#include "caffe/io/datum.hpp"
#include "caffe/io/image_effects.hpp"
#include "caffe/io/proto_files.hpp"

namespace caffe::io {
namespace {

template <typename Pixel, typename T>
void NormalizeRow(const Pixel* pixels, const float* mean, bool mean_varies, T scale, Index width,
                  T* row) {
  if (mean_varies) {
#pragma omp simd
    for (Index x = 0; x < width; ++x) row[x] = (static_cast<T>(pixels[x]) - mean[x]) * scale;
  } else {
    const T offset = *mean;
#pragma omp simd
    for (Index x = 0; x < width; ++x) row[x] = (static_cast<T>(pixels[x]) - offset) * scale;
  }
}

template <typename T>
void MirrorRow(Index width, T* row) {
#pragma omp simd
  for (Index x = 0; x < width / 2; ++x) std::swap(row[x], row[width - 1 - x]);
}

Shape LastThreeAxes(const Shape& shape) {
  return shape.Axes(std::max(shape.rank() - 3, 0), shape.rank());
}

}  // namespace

void RequireBatchShape(const Shape& image, const Shape& others) {
  if (image == others) return;
  throw ConfigError(
      "the image gives {}, but the batch holds images of {}. Resize them to one size, or set "
      "crop_size, or use a batch size of 1.",
      image, others);
}

std::vector<float> InPictureOrder(const TransformationParameter& settings,
                                  const google::protobuf::RepeatedField<float>& values) {
  std::vector<float> ordered(values.begin(), values.end());
  if (settings.bgr2rgb() && ordered.size() >= 3) std::swap(ordered[0], ordered[2]);
  return ordered;
}

Mean::Mean(const TransformationParameter& settings, const BlobProto* contents)
    : file_(settings.mean_file()), values_(InPictureOrder(settings, settings.mean_value())) {
  if (!is_image()) {
    if (values_.empty()) values_ = {0};
    return;
  }
  if (!values_.empty()) {
    throw ConfigError("transform_param has both mean_file and mean_value. Keep one of them.");
  }
  BlobProto read;
  if (contents == nullptr) ReadBinaryProto(file_, read);
  const BlobProto& blob = contents == nullptr ? read : *contents;
  values_.assign(blob.data().begin(), blob.data().end());
  for (const double value : blob.double_data()) values_.push_back(static_cast<float>(value));
  const Shape stated = caffe::ShapeOf(blob);
  shape_ = LastThreeAxes(stated);
  if (shape_.rank() != 3 || *std::min_element(shape_.begin(), shape_.end()) <= 0 ||
      shape_.count() != static_cast<Index>(values_.size())) {
    throw FileError("{}: is not a mean image: it says that it is {}, and has {} values", file_,
                    stated, values_.size());
  }
}

void Mean::CheckSuits(const Shape& image) const {
  if (is_image() && shape_ != image) {
    throw ConfigError(
        "the image is {}, but the mean in {} is {}. Compute the mean from these images, or use "
        "mean_value.",
        image, file_, shape_);
  }
  if (!is_image() && values_.size() != 1 && static_cast<Index>(values_.size()) != image[0]) {
    throw ConfigError("there are {} mean_value for {} channels. Give one for each, or one for all.",
                      values_.size(), image[0]);
  }
}

const float* Mean::At(Index channel, Index y, Index x) const {
  if (is_image()) return &values_[(channel * shape_[1] + y) * shape_[2] + x];
  return &values_[values_.size() == 1 ? 0 : channel];
}

Transformer::Transformer(const TransformationParameter& settings, Phase phase,
                         const BlobProto* mean)
    : mean_(settings, mean),
      factors_(InPictureOrder(settings, settings.std_value())),
      gives_rgb_(settings.bgr2rgb()),
      crop_height_(std::max(settings.crop_size(), settings.crop_h())),
      crop_width_(std::max(settings.crop_size(), settings.crop_w())),
      crops_at_random_(phase == TRAIN),
      mirrors_(settings.mirror()) {
  if (settings.force_color() && settings.force_gray()) {
    throw ConfigError("transform_param has both force_color and force_gray. Keep one of them.");
  }
  if ((settings.crop_h() > 0) != (settings.crop_w() > 0) ||
      (settings.crop_h() > 0 && settings.crop_size() > 0)) {
    throw ConfigError("transform_param takes either crop_size, or both crop_h and crop_w");
  }
  if (factors_.empty()) factors_ = {1};
  for (float& factor : factors_) {
    if (!(factor > 0)) throw ConfigError("std_value is {:g}, but must be above 0", factor);
    factor = settings.scale() / factor;
  }
  if (settings.force_color()) colour_ = Colour::kBgr;
  if (settings.force_gray()) colour_ = Colour::kGrey;
}

Shape Transformer::ResultShape(const Shape& image) const {
  mean_.CheckSuits(image);
  CheckValuesPerChannel("std_value", std::ssize(factors_), image[0]);
  const bool wants_grey = colour_ == Colour::kGrey;
  if (colour_ != Colour::kAsStored && image[0] != (wants_grey ? 1 : 3)) {
    throw ConfigError(
        "{} is for encoded datums, and has no effect on this image of {}. Convert the images with "
        "the channels that are wanted.",
        wants_grey ? "force_gray" : "force_color", image);
  }
  if (crop_height_ > image[1] || crop_width_ > image[2]) {
    const std::string crop = crop_height_ == crop_width_
                                 ? fmt::format("crop_size {}", crop_height_)
                                 : fmt::format("the crop of {}x{}", crop_height_, crop_width_);
    throw ConfigError("{} is larger than the image, which is {}", crop, image);
  }
  return crop_height_ > 0 ? Shape{image[0], crop_height_, crop_width_} : image;
}

Transformer::View Transformer::ChooseView(const Shape& image, RandomKey key) const {
  const Shape cropped = ResultShape(image);
  RandomSequence random(key);
  const auto choose_offset = [&](int axis) {
    const auto slack = static_cast<std::uint32_t>(image[axis] - cropped[axis]);
    return static_cast<int>(crops_at_random_ && slack > 0 ? random.Below(slack + 1) : slack / 2);
  };
  const int top = choose_offset(1);
  const int left = choose_offset(2);
  return {{left, top, static_cast<int>(cropped[2]), static_cast<int>(cropped[1])},
          mirrors_ && random.Below(2) == 1};
}

Index Transformer::SourceOf(Index channel, Index channels) const {
  return gives_rgb_ && channels >= 3 && channel < 3 ? 2 - channel : channel;
}

std::optional<ops::ChannelScaling> Transformer::ScalingOf(Index channels) const {
  if (mean_.is_image() || channels > ops::ChannelScaling::kMostChannels) return std::nullopt;
  ops::ChannelScaling scaling;
  for (Index c = 0; c < channels; ++c) {
    scaling.mean[c] = *mean_.At(SourceOf(c, channels), 0, 0);
    scaling.factor[c] = FactorOf(SourceOf(c, channels));
  }
  return scaling;
}

template <typename Pixel, typename T>
void Transformer::ApplyTo(const Pixel* pixels, const Shape& shape, const View& view,
                          const Tensor& result) const {
  const Region& crop = view.crop;
  RequireBatchShape({shape[0], crop.height, crop.width}, LastThreeAxes(result.shape()));
  T* row = result.host<T>().data();
  for (Index channel = 0; channel < shape[0]; ++channel) {
    const Index c = SourceOf(channel, shape[0]);
    for (Index y = crop.y; y < crop.y + crop.height; ++y, row += crop.width) {
      const Pixel* const from = pixels + (c * shape[1] + y) * shape[2] + crop.x;
      if constexpr (std::is_floating_point_v<T>) {
        NormalizeRow(from, mean_.At(c, y, crop.x), mean_.is_image(), T{FactorOf(c)}, crop.width,
                     row);
        if (view.is_mirrored) MirrorRow(crop.width, row);
      } else if (view.is_mirrored) {
        ops::CopyReversed(from, crop.width, row);
      } else {
        std::copy_n(from, crop.width, row);
      }
    }
  }
}

void Transformer::Apply(const Datum& image, RandomKey key, const Tensor& result) const {
  Apply(image, ChooseView(ShapeOf(image), key), result);
}

void Transformer::Apply(const Datum& image, const View& view, const Tensor& result) const {
  const Shape shape = ShapeOf(image);
  if (result.type() == DataType::kUint8) {
    return ApplyTo<std::uint8_t, std::uint8_t>(PlaneOf(image, 0), shape, view, result);
  }
  WithRealType(result.type(), [&]<typename T>(T) {
    WithPixelType(image, [&]<typename Pixel>(Pixel) {
      ApplyTo<Pixel, T>(PlaneOf<Pixel>(image, 0), shape, view, result);
    });
  });
}

void Transformer::Apply(const Tensor& image, RandomKey key, const Tensor& result) const {
  const Shape shape = LastThreeAxes(image.shape());
  WithRealType(result.type(), [&]<typename T>(T) {
    ApplyTo<T, T>(image.host<T>().data(), shape, ChooseView(shape, key), result);
  });
}

}  // namespace caffe::io
