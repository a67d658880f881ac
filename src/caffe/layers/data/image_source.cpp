#include "caffe/layers/data/image_source.hpp"

#include <algorithm>

#include "caffe/base/error.hpp"
#include "caffe/io/datum.hpp"
#include "caffe/io/mixing.hpp"

namespace caffe {

ImageSource::ImageSource(const TransformationParameter& settings, Phase phase,
                         const Options& options)
    : preparer_(settings, phase, options.small_pictures),
      mix_(settings.mix_param()),
      mixes_(phase == TRAIN && settings.has_mix_param()),
      cache_(options.cache_mb) {
  if (!settings.has_mix_param()) return;
  io::CheckMixing(mix_);
  mixed_classes_ = mix_.num_classes() > 0 ? mix_.num_classes() : options.classes;
  if (mixed_classes_ == 0) throw ConfigError("mix_param needs num_classes for this source");
}

std::vector<Shape> ImageSource::Select(const BatchRequest& request) {
  std::vector<Index> positions;
  sample_of_row_.clear();
  for (const Index position : request.Positions()) {
    if (positions.empty() || positions.back() != position) positions.push_back(position);
    sample_of_row_.push_back(std::ssize(positions) - 1);
    if (mixes_) positions.push_back(position + 1);
  }
  const std::vector<Index> numbers = Locate(positions, request.order_key);
  samples_.resize(positions.size());
  preparing_.Run(std::ssize(positions), [&](Index i) {
    samples_[i] = Prepare(i, numbers[i], request.sample_key.Derive(positions[i]));
  });

  const Shape image = samples_[0].rendering.shape();
  scaling_ = preparer_.transformer().ScalingOf(image[0]);
  for (const Sample& sample : samples_) {
    WithContext(sample.name, [&] { io::RequireBatchShape(sample.rendering.shape(), image); });
    if (io::HasFloats(*sample.rendering.pixels)) scaling_.reset();
  }
  std::vector<Shape> shapes = LabelShapes(samples_[0]);
  shapes.insert(shapes.begin(), image);
  for (Shape& shape : shapes) shape = Shape{request.size}.Append(shape);
  return shapes;
}

ImageSource::Sample ImageSource::Prepare(Index located, Index number, RandomKey key) {
  std::optional<Example> example = cache_.Find(number);
  if (!example) {
    example = Read(located);
    if (!cache_.is_full()) {
      example->picture = preparer_.Decoded(example->picture);
      cache_.Offer(number, *example);
    }
  }
  const io::Picture& picture = example->picture;
  return {picture.name(), picture.shape(), preparer_.Render(picture, key), example->label,
          example->mask};
}

void ImageSource::Load(const BatchRequest& request, std::span<const Tensor> tops) {
  loading_.Run(request.size, [&](Index row) {
    const Sample& sample = samples_[sample_of_row_[row]];
    if (mixes_) return LoadMixed(row, request.KeyOf(row), tops);
    preparer_.transformer().Apply(*sample.rendering.pixels, sample.rendering.view,
                                  tops[0].Slice(row, 1));
    LoadLabels(sample, request.KeyOf(row), tops.subspan(1), row);
  });
}

std::vector<Shape> ImageSource::LabelShapes(const Sample& /*first*/) const {
  return {mixed_classes_ > 0 ? Shape{mixed_classes_} : Shape{}};
}

void ImageSource::LoadLabels(const Sample& sample, RandomKey /*key*/, std::span<const Tensor> tops,
                             Index row) const {
  if (mixed_classes_ == 0) return SetLabel(tops[0], row, sample.label);
  for (Index c = 0; c < mixed_classes_; ++c) SetLabel(tops[0], row * mixed_classes_ + c, 0);
  AddProbability(sample, 1, tops[0], row);
}

void ImageSource::LoadMixed(Index row, RandomKey key, std::span<const Tensor> tops) const {
  const Sample& own = samples_[sample_of_row_[row]];
  const Sample& next = samples_[sample_of_row_[row] + 1];
  Datum image = own.rendering.Shown();
  const double own_share =
      io::Mix(mix_, io::StreamOf(io::PreparingStep::kMix, key), next.rendering.Shown(), image);
  preparer_.transformer().Apply(image, {io::WholeOf(image), false}, tops[0].Slice(row, 1));
  LoadLabels(own, key, tops.subspan(1), row);
  AddProbability(own, own_share - 1, tops[1], row);
  AddProbability(next, 1 - own_share, tops[1], row);
}

void ImageSource::AddProbability(const Sample& sample, double share, const Tensor& labels,
                                 Index row) const {
  if (sample.label < 0 || sample.label >= mixed_classes_) {
    throw FileError("{}: has the label {}, but mix_param has {} classes", sample.name, sample.label,
                    mixed_classes_);
  }
  WithRealType(labels.type(), [&]<typename T>(T) {
    labels.host<T>()[row * mixed_classes_ + sample.label] += static_cast<T>(share);
  });
}

}  // namespace caffe
