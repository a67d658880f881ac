#include "caffe/layers/conv_layer.hpp"
#include "caffe/layers/deconv_layer.hpp"

namespace caffe {
namespace {

/// The least extent of an image that the kernel fits.
int Reach(const Blob<int>& kernel, const Blob<int>& dilation, const Blob<int>& pad, int axis) {
  return (kernel.cpu_data()[axis] - 1) * dilation.cpu_data()[axis] + 1 - 2 * pad.cpu_data()[axis];
}

}  // namespace

template <typename Dtype>
void ConvolutionLayer<Dtype>::compute_output_shape() {
  this->output_shape_.resize(this->num_spatial_axes_);
  for (int i = 0; i < this->num_spatial_axes_; ++i) {
    const int reach = Reach(this->kernel_shape_, this->dilation_, this->pad_, i);
    this->output_shape_[i] =
        this->input_shape(1 + i) < reach
            ? 0
            : (this->input_shape(1 + i) - reach) / this->stride_.cpu_data()[i] + 1;
  }
}

template <typename Dtype>
void DeconvolutionLayer<Dtype>::compute_output_shape() {
  this->output_shape_.resize(this->num_spatial_axes_);
  for (int i = 0; i < this->num_spatial_axes_; ++i) {
    const int reach = Reach(this->kernel_shape_, this->dilation_, this->pad_, i);
    this->output_shape_[i] = (this->input_shape(1 + i) - 1) * this->stride_.cpu_data()[i] + reach;
  }
}

INSTANTIATE_CLASS(ConvolutionLayer);
INSTANTIATE_CLASS(DeconvolutionLayer);

}  // namespace caffe
