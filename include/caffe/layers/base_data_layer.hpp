// Bases for users' data layers.
#pragma once

#include <vector>

#include "caffe/data_transformer.hpp"
#include "caffe/internal_thread.hpp"
#include "caffe/layer.hpp"
#include "caffe/util/blocking_queue.hpp"

namespace caffe {

/// Has no gradient, and a transformer for its `transform_param`.
template <typename Dtype>
class BaseDataLayer : public Layer<Dtype> {
 public:
  explicit BaseDataLayer(const LayerParameter& param)
      : Layer<Dtype>(param), transform_param_(param.transform_param()) {}

  /// Sets the members below, and calls DataLayerSetUp.
  void LayerSetUp(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override;
  /// Opens the source and shapes the tops.
  virtual void DataLayerSetUp(const vector<Blob<Dtype>*>& /*bottom*/,
                              const vector<Blob<Dtype>*>& /*top*/) {}
  void Reshape(const vector<Blob<Dtype>*>& /*bottom*/,
               const vector<Blob<Dtype>*>& /*top*/) override {}
  void Backward_cpu(const vector<Blob<Dtype>*>& /*top*/, const vector<bool>& /*propagate_down*/,
                    const vector<Blob<Dtype>*>& /*bottom*/) override {}

 protected:
  TransformationParameter transform_param_;
  shared_ptr<DataTransformer<Dtype>> data_transformer_;
  /// Whether there is a second top.
  bool output_labels_ = false;
};

template <typename Dtype>
class Batch {
 public:
  Blob<Dtype> data_;
  Blob<Dtype> label_;
};

/// Calls load_batch on a thread of its own, ahead of the passes. What that throws, the pass that
/// needs the batch throws. A subclass's destructor must call StopInternalThread.
template <typename Dtype>
class BasePrefetchingDataLayer : public BaseDataLayer<Dtype>, public InternalThread {
 public:
  static const int PREFETCH_COUNT = 4;

  explicit BasePrefetchingDataLayer(const LayerParameter& param);
  ~BasePrefetchingDataLayer() override { StopInternalThread(); }

  /// Also starts the thread.
  void LayerSetUp(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override;
  void Forward_cpu(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override;

 protected:
  /// Answers to Caffe 1.0's `prefetch_[i]->data_`, and to the earlier `prefetch_[i].data_`.
  struct BatchSlot : shared_ptr<Batch<Dtype>> {
    BatchSlot()
        : shared_ptr<Batch<Dtype>>(new Batch<Dtype>()),
          data_(this->get()->data_),
          label_(this->get()->label_) {}
    Blob<Dtype>& data_;
    Blob<Dtype>& label_;
  };

  void InternalThreadEntry() override;
  virtual void load_batch(Batch<Dtype>* batch) = 0;

  vector<BatchSlot> prefetch_;
  BlockingQueue<Batch<Dtype>*> prefetch_free_;
  BlockingQueue<Batch<Dtype>*> prefetch_full_;
  /// The batch of the last pass.
  Batch<Dtype>* prefetch_current_ = nullptr;
  /// For load_batch to use.
  Blob<Dtype> transformed_data_;
};

}  // namespace caffe
