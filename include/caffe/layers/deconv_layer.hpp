#pragma once

#include "caffe/layers/base_conv_layer.hpp"

namespace caffe {

/// A deconvolution on the host, for users' layers to hold and to derive from. Those that a net
/// makes itself are not of this class.
template <typename Dtype>
class DeconvolutionLayer : public BaseConvolutionLayer<Dtype> {
 public:
  explicit DeconvolutionLayer(const LayerParameter& param) : BaseConvolutionLayer<Dtype>(param) {}

  const char* type() const override { return "Deconvolution"; }

 protected:
  bool reverse_dimensions() override { return true; }
  void compute_output_shape() override;
};

}  // namespace caffe
