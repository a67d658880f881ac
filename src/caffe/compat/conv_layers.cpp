#include "caffe/base/shape.hpp"
#include "caffe/layers/conv_layer.hpp"
#include "caffe/layers/deconv_layer.hpp"

namespace caffe {
namespace {

/// The least extent of an image that the kernel fits.
int Reach(const Blob<int>& kernel, const Blob<int>& dilation, const Blob<int>& pad, int axis) {
  return (kernel.cpu_data()[axis] - 1) * dilation.cpu_data()[axis] + 1 - 2 * pad.cpu_data()[axis];
}

template <typename Visit>
void ForEachImage(size_t blobs, Index images, const Visit& visit) {
  for (size_t blob = 0; blob < blobs; ++blob) {
    for (Index image = 0; image < images; ++image) visit(blob, image);
  }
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
void ConvolutionLayer<Dtype>::Forward_cpu(const vector<Blob<Dtype>*>& bottom,
                                          const vector<Blob<Dtype>*>& top) {
  ForEachImage(bottom.size(), this->num_, [&](size_t i, Index n) {
    Dtype* const y = top[i]->mutable_cpu_data() + n * this->top_dim_;
    this->forward_cpu_gemm(bottom[i]->cpu_data() + n * this->bottom_dim_,
                           this->blobs_[0]->cpu_data(), y);
    if (this->bias_term_) this->forward_cpu_bias(y, this->blobs_[1]->cpu_data());
  });
}

template <typename Dtype>
void ConvolutionLayer<Dtype>::Backward_cpu(const vector<Blob<Dtype>*>& top,
                                           const vector<bool>& propagate_down,
                                           const vector<Blob<Dtype>*>& bottom) {
  ForEachImage(bottom.size(), this->num_, [&](size_t i, Index n) {
    const Dtype* const dy = top[i]->cpu_diff() + n * this->top_dim_;
    if (this->param_propagate_down(0)) {
      const Dtype* const x = bottom[i]->cpu_data() + n * this->bottom_dim_;
      this->weight_cpu_gemm(x, dy, this->blobs_[0]->mutable_cpu_diff());
    }
    if (this->bias_term_ && this->param_propagate_down(1)) {
      this->backward_cpu_bias(this->blobs_[1]->mutable_cpu_diff(), dy);
    }
    if (propagate_down[i]) {
      this->backward_cpu_gemm(dy, this->blobs_[0]->cpu_data(),
                              bottom[i]->mutable_cpu_diff() + n * this->bottom_dim_);
    }
  });
}

template <typename Dtype>
void DeconvolutionLayer<Dtype>::compute_output_shape() {
  this->output_shape_.resize(this->num_spatial_axes_);
  for (int i = 0; i < this->num_spatial_axes_; ++i) {
    const int reach = Reach(this->kernel_shape_, this->dilation_, this->pad_, i);
    this->output_shape_[i] = (this->input_shape(1 + i) - 1) * this->stride_.cpu_data()[i] + reach;
  }
}

template <typename Dtype>
void DeconvolutionLayer<Dtype>::Forward_cpu(const vector<Blob<Dtype>*>& bottom,
                                            const vector<Blob<Dtype>*>& top) {
  ForEachImage(bottom.size(), this->num_, [&](size_t i, Index n) {
    Dtype* const y = top[i]->mutable_cpu_data() + n * this->top_dim_;
    this->backward_cpu_gemm(bottom[i]->cpu_data() + n * this->bottom_dim_,
                            this->blobs_[0]->cpu_data(), y);
    if (this->bias_term_) this->forward_cpu_bias(y, this->blobs_[1]->cpu_data());
  });
}

template <typename Dtype>
void DeconvolutionLayer<Dtype>::Backward_cpu(const vector<Blob<Dtype>*>& top,
                                             const vector<bool>& propagate_down,
                                             const vector<Blob<Dtype>*>& bottom) {
  ForEachImage(bottom.size(), this->num_, [&](size_t i, Index n) {
    const Dtype* const dy = top[i]->cpu_diff() + n * this->top_dim_;
    if (this->param_propagate_down(0)) {
      const Dtype* const x = bottom[i]->cpu_data() + n * this->bottom_dim_;
      this->weight_cpu_gemm(dy, x, this->blobs_[0]->mutable_cpu_diff());
    }
    if (this->bias_term_ && this->param_propagate_down(1)) {
      this->backward_cpu_bias(this->blobs_[1]->mutable_cpu_diff(), dy);
    }
    if (propagate_down[i]) {
      this->forward_cpu_gemm(dy, this->blobs_[0]->cpu_data(),
                             bottom[i]->mutable_cpu_diff() + n * this->bottom_dim_);
    }
  });
}

INSTANTIATE_CLASS(ConvolutionLayer);
INSTANTIATE_CLASS(DeconvolutionLayer);

}  // namespace caffe
