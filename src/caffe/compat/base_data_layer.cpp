#include "caffe/layers/base_data_layer.hpp"

#include <boost/make_shared.hpp>

#include "caffe/core/variable.hpp"

namespace caffe {
namespace {

template <typename Dtype>
void CopyBatchToTop(const Blob<Dtype>& batch, Blob<Dtype>& top) {
  top.ReshapeLike(batch);
  std::copy_n(batch.cpu_data(), batch.count(),
              top.variable().data().WriteHost().template host<Dtype>().begin());
}

}  // namespace

template <typename Dtype>
void BaseDataLayer<Dtype>::LayerSetUp(const vector<Blob<Dtype>*>& bottom,
                                      const vector<Blob<Dtype>*>& top) {
  output_labels_ = top.size() > 1;
  data_transformer_ = boost::make_shared<DataTransformer<Dtype>>(transform_param_, this->phase_);
  DataLayerSetUp(bottom, top);
}

template <typename Dtype>
const int BasePrefetchingDataLayer<Dtype>::PREFETCH_COUNT;

template <typename Dtype>
BasePrefetchingDataLayer<Dtype>::BasePrefetchingDataLayer(const LayerParameter& param)
    : BaseDataLayer<Dtype>(param), prefetch_(PREFETCH_COUNT) {
  for (const BatchSlot& slot : prefetch_) prefetch_free_.push(slot.get());
}

template <typename Dtype>
void BasePrefetchingDataLayer<Dtype>::LayerSetUp(const vector<Blob<Dtype>*>& bottom,
                                                 const vector<Blob<Dtype>*>& top) {
  BaseDataLayer<Dtype>::LayerSetUp(bottom, top);
  StartInternalThread();
}

template <typename Dtype>
void BasePrefetchingDataLayer<Dtype>::InternalThreadEntry() {
  try {
    while (!must_stop()) {
      Batch<Dtype>* const batch = prefetch_free_.pop();
      load_batch(batch);
      prefetch_full_.push(batch);
    }
  } catch (const std::exception&) {
    prefetch_full_.Fail(std::current_exception());
  }
}

template <typename Dtype>
void BasePrefetchingDataLayer<Dtype>::Forward_cpu(const vector<Blob<Dtype>*>& /*bottom*/,
                                                  const vector<Blob<Dtype>*>& top) {
  if (prefetch_current_ != nullptr) prefetch_free_.push(std::exchange(prefetch_current_, nullptr));
  prefetch_current_ = prefetch_full_.pop();
  CopyBatchToTop(prefetch_current_->data_, *top[0]);
  if (this->output_labels_) CopyBatchToTop(prefetch_current_->label_, *top[1]);
}

INSTANTIATE_CLASS(BaseDataLayer);
INSTANTIATE_CLASS(BasePrefetchingDataLayer);

}  // namespace caffe
