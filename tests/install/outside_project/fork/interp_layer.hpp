#pragma once

#include "caffe/layers/neuron_layer.hpp"

namespace caffe {

/// Has the name, the header's name and the block of a built-in layer, and another meaning.
template <typename Dtype>
class InterpLayer : public NeuronLayer<Dtype> {
 public:
  using Blobs = vector<Blob<Dtype>*>;
  explicit InterpLayer(const LayerParameter& param) : NeuronLayer<Dtype>(param) {}

 protected:
  void Forward_cpu(const Blobs& bottom, const Blobs& top) override;
  void Forward_gpu(const Blobs& bottom, const Blobs& top) override;
  void Backward_cpu(const Blobs&, const vector<bool>&, const Blobs&) override { NOT_IMPLEMENTED; }
};

}  // namespace caffe
