#include "caffe/layers/wrapped_layer.hpp"

#include "caffe/layers/builtin_adapter.hpp"

namespace caffe {

template <typename Dtype>
WrappedLayer<Dtype>::WrappedLayer(const LayerParameter& param, const std::string& type)
    : Layer<Dtype>(param) {
  // The wrapper holds the parameters and weighs the loss.
  LayerParameter settings = param;
  settings.set_type(type);
  settings.clear_blobs();
  settings.clear_loss_weight();
  // Not through LayerRegistry, where a program may have given the name to this very class.
  const BuiltinFactory factory = FindBuiltinLayer(type);
  if (factory == nullptr) throw ConfigError("there is no built-in layer of type \"{}\"", type);
  inner_ = AdaptBuiltin<Dtype>(settings, factory);
}

template <typename Dtype>
void WrappedLayer<Dtype>::LayerSetUp(const vector<Blob<Dtype>*>& bottom,
                                     const vector<Blob<Dtype>*>& top) {
  Inner().SetUp(bottom, top);
  this->blobs_ = inner_->blobs();
  this->param_propagate_down_.resize(this->blobs_.size(), true);
}

template <typename Dtype>
void WrappedLayer<Dtype>::Reshape(const vector<Blob<Dtype>*>& bottom,
                                  const vector<Blob<Dtype>*>& top) {
  Inner().Reshape(bottom, top);
}

template <typename Dtype>
void WrappedLayer<Dtype>::Forward_cpu(const vector<Blob<Dtype>*>& bottom,
                                      const vector<Blob<Dtype>*>& top) {
  Inner().Forward(bottom, top);
}

template <typename Dtype>
void WrappedLayer<Dtype>::Backward_cpu(const vector<Blob<Dtype>*>& top,
                                       const vector<bool>& propagate_down,
                                       const vector<Blob<Dtype>*>& bottom) {
  for (int i = 0; i < this->num_params(); ++i) {
    inner_->set_param_propagate_down(i, this->param_propagate_down(i));
  }
  Inner().Backward(top, propagate_down, bottom);
}

template <typename Dtype>
Layer<Dtype>& WrappedLayer<Dtype>::Inner() {
  inner_->blobs() = this->blobs_;
  return *inner_;
}

INSTANTIATE_CLASS(WrappedLayer);

}  // namespace caffe
