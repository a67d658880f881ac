#include "caffe/layers/wrapped_layer.hpp"

#include "caffe/io/fork_spellings.hpp"
#include "caffe/layers/builtin_adapter.hpp"

namespace caffe {
namespace {

template <typename Dtype>
shared_ptr<Layer<Dtype>> MakeInnerLayer(LayerParameter settings, const std::string& type) {
  settings.set_type(type);
  // The wrapper holds the parameters and weighs the loss.
  settings.clear_blobs();
  settings.clear_loss_weight();
  // The interpreter registers this one, and it is loaded only when it is needed.
  if (type == "Python") return LayerRegistry<Dtype>::CreateLayer(settings);
  if (type == "AutoCrop") {
    throw ConfigError(
        "AutoCrop finds its offsets in a net. By itself, use CropLayer with offsets.");
  }
  io::TranslateForkType(settings);
  // Not through LayerRegistry, where a program may have given the name to this very class.
  const BuiltinFactory factory = FindBuiltinLayer(settings.type());
  if (factory == nullptr) throw ConfigError("there is no built-in layer of type \"{}\"", type);
  return AdaptBuiltin<Dtype>(settings, factory);
}

}  // namespace

template <typename Dtype, typename Base>
void WrappedLayer<Dtype, Base>::LayerSetUp(const vector<Blob<Dtype>*>& bottom,
                                           const vector<Blob<Dtype>*>& top) {
  inner_.reset();
  Inner().SetUp(bottom, top);
  this->blobs_ = inner_->blobs();
  this->param_propagate_down_.resize(this->blobs_.size(), true);
  if (this->layer_param_.loss_weight().empty()) {
    *this->layer_param_.mutable_loss_weight() = inner_->layer_param().loss_weight();
  }
}

template <typename Dtype, typename Base>
void WrappedLayer<Dtype, Base>::Reshape(const vector<Blob<Dtype>*>& bottom,
                                        const vector<Blob<Dtype>*>& top) {
  Inner().Reshape(bottom, top);
}

template <typename Dtype, typename Base>
void WrappedLayer<Dtype, Base>::Forward_cpu(const vector<Blob<Dtype>*>& bottom,
                                            const vector<Blob<Dtype>*>& top) {
  Inner().Forward(bottom, top);
}

template <typename Dtype, typename Base>
void WrappedLayer<Dtype, Base>::Backward_cpu(const vector<Blob<Dtype>*>& top,
                                             const vector<bool>& propagate_down,
                                             const vector<Blob<Dtype>*>& bottom) {
  for (int i = 0; i < this->num_params(); ++i) {
    Inner().set_param_propagate_down(i, this->param_propagate_down(i));
  }
  Inner().Backward(top, propagate_down, bottom);
}

template <typename Dtype, typename Base>
Layer<Dtype>& WrappedLayer<Dtype, Base>::Inner() {
  if (!inner_) inner_ = MakeInnerLayer<Dtype>(this->layer_param_, type_);
  inner_->blobs() = this->blobs_;
  return *inner_;
}

template class WrappedLayer<float, Layer<float>>;
template class WrappedLayer<double, Layer<double>>;
template class WrappedLayer<float, NeuronLayer<float>>;
template class WrappedLayer<double, NeuronLayer<double>>;
template class WrappedLayer<float, LossLayer<float>>;
template class WrappedLayer<double, LossLayer<double>>;

}  // namespace caffe
