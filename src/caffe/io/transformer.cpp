#include "caffe/io/transformer.hpp"

#include <algorithm>

#include "caffe/base/error.hpp"
#include "caffe/core/variable.hpp"
#include "caffe/io/datum.hpp"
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

Mean::Mean(const TransformationParameter& settings)
    : file_(settings.mean_file()),
      values_(settings.mean_value().begin(), settings.mean_value().end()) {
  if (!is_image()) {
    if (values_.empty()) values_ = {0};
    return;
  }
  if (!values_.empty()) {
    throw ConfigError("transform_param has both mean_file and mean_value. Keep one of them.");
  }
  BlobProto blob;
  ReadBinaryProto(file_, blob);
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

Transformer::Transformer(const TransformationParameter& settings, Phase phase)
    : mean_(settings),
      scale_(settings.scale()),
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
  if (settings.force_color()) colour_ = Colour::kBgr;
  if (settings.force_gray()) colour_ = Colour::kGrey;
}

Shape Transformer::ResultShape(const Shape& image) const {
  mean_.CheckSuits(image);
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

template <typename Pixel, typename T>
void Transformer::ApplyTo(const Pixel* pixels, const Shape& shape, RandomKey key,
                          const Tensor& result) const {
  const Shape cropped = ResultShape(shape);
  if (LastThreeAxes(result.shape()) != cropped) {
    throw ConfigError(
        "the image gives {}, but the batch holds images of {}. Resize them to one size, or set "
        "crop_size, or use a batch size of 1.",
        cropped, LastThreeAxes(result.shape()));
  }
  const auto [crop, mirrored] = ChooseView(shape, key);
  const Index top = crop.y;
  const Index left = crop.x;

  T* row = result.host<T>().data();
  for (Index c = 0; c < cropped[0]; ++c) {
    for (Index y = top; y < top + cropped[1]; ++y, row += cropped[2]) {
      NormalizeRow(pixels + (c * shape[1] + y) * shape[2] + left, mean_.At(c, y, left),
                   mean_.is_image(), static_cast<T>(scale_), cropped[2], row);
      if (mirrored) MirrorRow(cropped[2], row);
    }
  }
}

void Transformer::Apply(const Datum& image, RandomKey key, const Tensor& result) const {
  const Shape shape = ShapeOf(image);
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(image.data().data());
  WithRealType(result.type(), [&]<typename T>(T) {
    if (image.data().empty()) {
      ApplyTo<float, T>(image.float_data().data(), shape, key, result);
    } else {
      ApplyTo<std::uint8_t, T>(bytes, shape, key, result);
    }
  });
}

void Transformer::Apply(const Tensor& image, RandomKey key, const Tensor& result) const {
  WithRealType(result.type(), [&]<typename T>(T) {
    ApplyTo<T, T>(image.host<T>().data(), LastThreeAxes(image.shape()), key, result);
  });
}

}  // namespace caffe::io
