// Internal: what the classes of the other headers in this folder, such as ReLULayer, are made of.
#pragma once

#include <string>

#include "caffe/layer.hpp"

namespace caffe {

/// A built-in layer as a class that users' layers can construct, hold and derive from. It has
/// Layer's interface and nothing more. The layers that a net makes itself are not of this class.
template <typename Dtype>
class WrappedLayer : public Layer<Dtype> {
 public:
  /// Makes the built-in layer of `type` with the other settings of `param`.
  WrappedLayer(const LayerParameter& param, const std::string& type);

  const char* type() const override { return inner_->type(); }
  void LayerSetUp(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override;
  void Reshape(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override;

 protected:
  void Forward_cpu(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override;
  void Backward_cpu(const vector<Blob<Dtype>*>& top, const vector<bool>& propagate_down,
                    const vector<Blob<Dtype>*>& bottom) override;

 private:
  /// The built-in layer, with this one's parameters, which the user may have replaced.
  Layer<Dtype>& Inner();

  shared_ptr<Layer<Dtype>> inner_;
};

}  // namespace caffe

/// Defines the class template `TypeLayer` for the built-in layer of type "Type".
#define CAFFE_WRAP_LAYER(Type)                                                               \
  namespace caffe {                                                                          \
  template <typename Dtype>                                                                  \
  class Type##Layer : public WrappedLayer<Dtype> {                                           \
   public:                                                                                   \
    explicit Type##Layer(const LayerParameter& param) : WrappedLayer<Dtype>(param, #Type) {} \
  };                                                                                         \
  }
