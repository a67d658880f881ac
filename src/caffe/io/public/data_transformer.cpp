#include "caffe/data_transformer.hpp"

#include "caffe/base/error.hpp"
#include "caffe/core/variable.hpp"
#include "caffe/io/augmentation.hpp"
#include "caffe/io/datum.hpp"
#include "caffe/io/transformer.hpp"

namespace caffe {
namespace {

/// The blob's data on the host, once it is known to have room for so many images.
Tensor RoomForImages(BlobBase& blob, Index count) {
  if (blob.num_axes() != 4 || blob.num() < count) {
    throw ConfigError("a blob of {} cannot take {} images: it needs four axes, the first for them",
                      blob.variable().shape(), count);
  }
  return blob.variable().data().ModifyHost();
}

}  // namespace

template <typename Dtype>
class DataTransformer<Dtype>::State {
 public:
  State(const TransformationParameter& param, Phase phase) : transformer(param, phase) {
    if (io::AsksForAugmentation(param)) {
      throw ConfigError(
          "a DataTransformer only crops, mirrors, subtracts and scales. Resizing and other "
          "augmentation are for the data layers that read files");
    }
  }

  RandomKey NextKey() { return key.Derive(keys_drawn++); }

  /// `datum` itself, or its pixels if it is encoded. They last until the next call.
  const Datum& Decoded(const Datum& datum) {
    if (!datum.encoded()) return datum;
    decoded_ = io::DecodeImage(datum.data(), transformer.colour());
    return decoded_;
  }

  void Transform(std::span<const Datum> images, BlobBase& blob) {
    const Tensor result = RoomForImages(blob, std::ssize(images));
    for (Index i = 0; i < std::ssize(images); ++i) {
      transformer.Apply(Decoded(images[i]), NextKey(), result.Slice(i, 1));
    }
  }

  vector<int> InferShape(std::span<const Datum> images) {
    if (images.empty()) throw ConfigError("there are no images");
    const Shape image = transformer.ResultShape(io::ShapeOf(Decoded(images.front())));
    const Shape shape = Shape{std::ssize(images)}.Append(image);
    return {shape.begin(), shape.end()};
  }

  io::Transformer transformer;
  RandomKey key = DrawRandomKey();
  std::uint64_t keys_drawn = 0;

 private:
  Datum decoded_;
};

template <typename Dtype>
DataTransformer<Dtype>::DataTransformer(const TransformationParameter& param, Phase phase)
    : state_(std::make_unique<State>(param, phase)) {}

template <typename Dtype>
DataTransformer<Dtype>::~DataTransformer() = default;

template <typename Dtype>
void DataTransformer<Dtype>::InitRand() {
  state_->key = DrawRandomKey();
  state_->keys_drawn = 0;
}

template <typename Dtype>
void DataTransformer<Dtype>::Transform(const Datum& datum, Blob<Dtype>* transformed_blob) {
  state_->Transform({&datum, 1}, *transformed_blob);
}

template <typename Dtype>
void DataTransformer<Dtype>::Transform(const vector<Datum>& datum_vector,
                                       Blob<Dtype>* transformed_blob) {
  state_->Transform(datum_vector, *transformed_blob);
}

template <typename Dtype>
void DataTransformer<Dtype>::Transform(const cv::Mat& cv_img, Blob<Dtype>* transformed_blob) {
  Transform(io::DatumOf(cv_img), transformed_blob);
}

template <typename Dtype>
void DataTransformer<Dtype>::Transform(const vector<cv::Mat>& mat_vector,
                                       Blob<Dtype>* transformed_blob) {
  Transform(io::DatumsOf(mat_vector), transformed_blob);
}

template <typename Dtype>
void DataTransformer<Dtype>::Transform(Blob<Dtype>* input_blob, Blob<Dtype>* transformed_blob) {
  const Shape image{input_blob->channels(), input_blob->height(), input_blob->width()};
  const Shape batch{input_blob->num()};
  if (transformed_blob->count() == 0) {
    transformed_blob->variable().Reshape(batch.Append(state_->transformer.ResultShape(image)));
  }
  const Tensor images = input_blob->variable().data().ReadHost().Reshaped(batch.Append(image));
  const Tensor result = RoomForImages(*transformed_blob, batch[0]);
  const RandomKey key = state_->NextKey();
  for (Index i = 0; i < batch[0]; ++i) {
    state_->transformer.Apply(images.Slice(i, 1), key, result.Slice(i, 1));
  }
}

template <typename Dtype>
vector<int> DataTransformer<Dtype>::InferBlobShape(const Datum& datum) {
  return state_->InferShape({&datum, 1});
}

template <typename Dtype>
vector<int> DataTransformer<Dtype>::InferBlobShape(const vector<Datum>& datum_vector) {
  return state_->InferShape(datum_vector);
}

template <typename Dtype>
vector<int> DataTransformer<Dtype>::InferBlobShape(const cv::Mat& cv_img) {
  return InferBlobShape(io::DatumOf(cv_img));
}

template <typename Dtype>
vector<int> DataTransformer<Dtype>::InferBlobShape(const vector<cv::Mat>& mat_vector) {
  return InferBlobShape(io::DatumsOf(mat_vector));
}

INSTANTIATE_CLASS(DataTransformer);

}  // namespace caffe
