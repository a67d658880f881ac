// Internal: what the classes of the other headers in this folder, such as ReLULayer, are made of.
#pragma once

#include <string>

#include "caffe/layer.hpp"
#include "caffe/layers/loss_layer.hpp"
#include "caffe/layers/neuron_layer.hpp"

namespace caffe {

/// A built-in layer as a class that users' layers can construct, hold and derive from. It has the
/// interface of `Base` (Layer, NeuronLayer or LossLayer) and nothing more. The layers that a net
/// makes itself are not of this class.
template <typename Dtype, typename Base = Layer<Dtype>>
class WrappedLayer : public Base {
 public:
  /// Stands for the built-in layer of `type` with the other settings of `param`.
  WrappedLayer(const LayerParameter& param, const std::string& type) : Base(param), type_(type) {}

  const char* type() const override { return type_.c_str(); }
  void LayerSetUp(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override;
  void Reshape(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override;

  // The built-in layer checks the counts of the blobs that it is given, which for a subclass may be
  // fewer than its own.
  int ExactNumBottomBlobs() const override { return -1; }
  int ExactNumTopBlobs() const override { return -1; }
  int MinTopBlobs() const override { return this->AutoTopBlobs() ? 1 : -1; }
  bool AllowForceBackward(int bottom_index) const override {
    return !inner_ || inner_->AllowForceBackward(bottom_index);
  }

 protected:
  void Forward_cpu(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override;
  void Backward_cpu(const vector<Blob<Dtype>*>& top, const vector<bool>& propagate_down,
                    const vector<Blob<Dtype>*>& bottom) override;

 private:
  /// The built-in layer, with this one's parameters, which the user may have replaced. It is made
  /// when it is first needed, so that as in Caffe the settings and the seed count as they are then.
  Layer<Dtype>& Inner();

  std::string type_;
  shared_ptr<Layer<Dtype>> inner_;
};

}  // namespace caffe

/// Defines the class template `TypeLayer`, a `Base`, for the built-in layer of type "Type".
#define CAFFE_WRAP_LAYER(Type, Base)                            \
  namespace caffe {                                             \
  template <typename Dtype>                                     \
  class Type##Layer : public WrappedLayer<Dtype, Base<Dtype>> { \
   public:                                                      \
    explicit Type##Layer(const LayerParameter& param)           \
        : WrappedLayer<Dtype, Base<Dtype>>(param, #Type) {}     \
  };                                                            \
  }
