#pragma once

#include "caffe/layers/base_conv_layer.hpp"

namespace caffe {

/// A convolution on the host, for users' layers to hold and to derive from. Those that a net
/// makes itself are not of this class.
template <typename Dtype>
class ConvolutionLayer : public BaseConvolutionLayer<Dtype> {
 public:
  explicit ConvolutionLayer(const LayerParameter& param) : BaseConvolutionLayer<Dtype>(param) {}

  const char* type() const override { return "Convolution"; }

 protected:
  bool reverse_dimensions() override { return false; }
  void compute_output_shape() override;
};

}  // namespace caffe
