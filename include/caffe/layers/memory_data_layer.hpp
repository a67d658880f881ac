#pragma once

#include <vector>

#include "caffe/blob.hpp"
#include "caffe/data_transformer.hpp"
#include "caffe/layer.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {

/// Batches of images and labels from the caller's memory, which start again after the last.
/// The number of samples given must be a multiple of the batch size. The top of labels is optional.
template <typename Dtype>
class MemoryDataLayer : public Layer<Dtype> {
 public:
  explicit MemoryDataLayer(const LayerParameter& param);

  const char* type() const override { return "MemoryData"; }
  int ExactNumBottomBlobs() const override { return 0; }
  int MinTopBlobs() const override { return 1; }
  int MaxTopBlobs() const override { return 2; }

  void LayerSetUp(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override;
  void DataLayerSetUp(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) {
    MemoryDataLayer::LayerSetUp(bottom, top);
  }
  void Reshape(const vector<Blob<Dtype>*>& /*bottom*/,
               const vector<Blob<Dtype>*>& /*top*/) override {}

  /// Uses `n` samples as they are. Each pass reads the arrays, so they must outlive that use.
  /// Without a top of labels, `labels` may be null.
  void Reset(Dtype* data, Dtype* labels, int n);
  /// These keep a copy, to which `transform_param` applies. What was added before must be used up.
  virtual void AddDatumVector(const vector<Datum>& datum_vector);
  virtual void AddMatVector(const vector<cv::Mat>& mat_vector, const vector<int>& labels);

  void set_batch_size(int new_size);
  /// Of a batch.
  const vector<int>& shape() const { return shape_; }
  /// Its first four extents; 1 for an axis that it lacks.
  int batch_size() const { return shape_[0]; }
  int channels() const { return Extent(1); }
  int height() const { return Extent(2); }
  int width() const { return Extent(3); }

 protected:
  void Forward_cpu(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override;
  void Backward_cpu(const vector<Blob<Dtype>*>& /*top*/, const vector<bool>& /*propagate_down*/,
                    const vector<Blob<Dtype>*>& /*bottom*/) override {}

 private:
  template <typename Images>
  void Add(const Images& images, const vector<int>& labels);
  int Extent(size_t axis) const { return axis < shape_.size() ? shape_[axis] : 1; }
  vector<int> LabelShape() const;
  void CheckSampleCount(int n) const;
  void CheckAddedAreUsedUp() const;

  vector<int> shape_;
  bool has_labels_ = true;
  DataTransformer<Dtype> transformer_;
  Blob<Dtype> added_data_;
  Blob<Dtype> added_labels_;
  bool has_unused_samples_ = false;
  const Dtype* data_ = nullptr;
  const Dtype* labels_ = nullptr;
  int sample_count_ = 0;
  int position_ = 0;
};

}  // namespace caffe
