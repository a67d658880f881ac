#include "caffe/layers/memory_data_layer.hpp"

#include <algorithm>

#include "caffe/base/error.hpp"
#include "caffe/core/variable.hpp"

namespace caffe {

template <typename Dtype>
MemoryDataLayer<Dtype>::MemoryDataLayer(const LayerParameter& param)
    : Layer<Dtype>(param),
      batch_size_(static_cast<int>(param.memory_data_param().batch_size())),
      channels_(static_cast<int>(param.memory_data_param().channels())),
      height_(static_cast<int>(param.memory_data_param().height())),
      width_(static_cast<int>(param.memory_data_param().width())),
      transformer_(param.transform_param(), param.phase()) {
  if (std::min({batch_size_, channels_, height_, width_}) <= 0) {
    throw ConfigError("batch_size, channels, height and width are {}, but each must be 1 or more",
                      Shape{batch_size_, channels_, height_, width_});
  }
}

template <typename Dtype>
void MemoryDataLayer<Dtype>::LayerSetUp(const vector<Blob<Dtype>*>& /*bottom*/,
                                        const vector<Blob<Dtype>*>& top) {
  top[0]->Reshape(batch_size_, channels_, height_, width_);
  top[1]->Reshape(vector<int>{batch_size_});
}

template <typename Dtype>
void MemoryDataLayer<Dtype>::Reset(Dtype* data, Dtype* labels, int n) {
  if (data == nullptr || labels == nullptr) throw ConfigError("the data or the labels are null");
  CheckSampleCount(n);
  data_ = data;
  labels_ = labels;
  sample_count_ = n;
  position_ = 0;
  has_unused_samples_ = false;
}

template <typename Dtype>
void MemoryDataLayer<Dtype>::AddDatumVector(const vector<Datum>& datum_vector) {
  vector<int> labels;
  labels.reserve(datum_vector.size());
  for (const Datum& datum : datum_vector) labels.push_back(datum.label());
  Add(datum_vector, labels);
}

template <typename Dtype>
void MemoryDataLayer<Dtype>::AddMatVector(const vector<cv::Mat>& mat_vector,
                                          const vector<int>& labels) {
  Add(mat_vector, labels);
}

template <typename Dtype>
template <typename Images>
void MemoryDataLayer<Dtype>::Add(const Images& images, const vector<int>& labels) {
  CheckAddedAreUsedUp();
  const int count = transformer_.InferBlobShape(images)[0];
  CheckSampleCount(count);
  if (static_cast<int>(labels.size()) != count) {
    throw ConfigError("there are {} labels for {} images", labels.size(), count);
  }
  data_ = nullptr;  // It may point into what is replaced here.
  added_data_.Reshape(count, channels_, height_, width_);
  added_labels_.Reshape(vector<int>{count});
  transformer_.Transform(images, &added_data_);
  std::copy(labels.begin(), labels.end(), added_labels_.mutable_cpu_data());
  Reset(added_data_.mutable_cpu_data(), added_labels_.mutable_cpu_data(), count);
  has_unused_samples_ = true;
}

template <typename Dtype>
void MemoryDataLayer<Dtype>::set_batch_size(int new_size) {
  if (new_size <= 0) throw ConfigError("the batch size is {}, but must be 1 or more", new_size);
  CheckAddedAreUsedUp();
  if (new_size != batch_size_) position_ = 0;
  batch_size_ = new_size;
}

template <typename Dtype>
void MemoryDataLayer<Dtype>::Forward_cpu(const vector<Blob<Dtype>*>& /*bottom*/,
                                         const vector<Blob<Dtype>*>& top) {
  if (data_ == nullptr) {
    throw ConfigError("has no data yet. Call Reset first, or set_input_arrays in Python.");
  }
  CheckSampleCount(sample_count_);
  top[0]->Reshape(batch_size_, channels_, height_, width_);
  top[1]->Reshape(batch_size_, 1, 1, 1);
  for (int i = 0; i < 2; ++i) {
    const Tensor values = top[i]->variable().data().WriteHost();
    const Dtype* first = (i == 0 ? data_ : labels_) + Index{position_} * top[i]->count(1);
    std::copy_n(first, values.count(), values.host<Dtype>().begin());
  }
  position_ = (position_ + batch_size_) % sample_count_;
  if (position_ == 0) has_unused_samples_ = false;
}

template <typename Dtype>
void MemoryDataLayer<Dtype>::CheckSampleCount(int n) const {
  if (n <= 0 || n % batch_size_ != 0) {
    throw ConfigError("there are {} samples, which is not a multiple of the batch size, {}", n,
                      batch_size_);
  }
}

template <typename Dtype>
void MemoryDataLayer<Dtype>::CheckAddedAreUsedUp() const {
  if (has_unused_samples_) {
    throw ConfigError("{} samples that were added have not been used yet. Run Forward first.",
                      sample_count_ - position_);
  }
}

INSTANTIATE_CLASS(MemoryDataLayer);
REGISTER_LAYER_CLASS(MemoryData);

}  // namespace caffe
