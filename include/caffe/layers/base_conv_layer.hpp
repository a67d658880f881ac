#pragma once

#include <vector>

#include "caffe/layer.hpp"
#include "caffe/util/im2col.hpp"

namespace caffe {

/// A base for users' kinds of convolution. It reads `convolution_param`, makes the weights and the
/// bias, shapes the tops, and offers the products of one image, by im2col on the host.
template <typename Dtype>
class BaseConvolutionLayer : public Layer<Dtype> {
 public:
  explicit BaseConvolutionLayer(const LayerParameter& param) : Layer<Dtype>(param) {}

  void LayerSetUp(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override;
  void Reshape(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override;

  int MinBottomBlobs() const override { return 1; }
  int MinTopBlobs() const override { return 1; }
  bool EqualNumBottomTopBlobs() const override { return true; }

 protected:
  /// Whether the layer is a deconvolution: its top is then the image of the functions below, and
  /// its bottom their response.
  virtual bool reverse_dimensions() = 0;
  /// Sets `output_shape_`.
  virtual void compute_output_shape() = 0;

  /// The plain convolution or deconvolution, an image at a time, by the functions below.
  void Forward_cpu(const vector<Blob<Dtype>*>& bottom, const vector<Blob<Dtype>*>& top) override;
  void Backward_cpu(const vector<Blob<Dtype>*>& top, const vector<bool>& propagate_down,
                    const vector<Blob<Dtype>*>& bottom) override;

  /// With `skip_im2col`, the image is that of the last call of this or of weight_cpu_gemm.
  void forward_cpu_gemm(const Dtype* image, const Dtype* weights, Dtype* response,
                        bool skip_im2col = false);
  void backward_cpu_gemm(const Dtype* response, const Dtype* weights, Dtype* image);
  /// These three add to their result.
  void weight_cpu_gemm(const Dtype* image, const Dtype* response, Dtype* weights);
  void forward_cpu_bias(Dtype* top, const Dtype* bias);
  void backward_cpu_bias(Dtype* bias, const Dtype* top);

  /// The bottom's channels for 0, and then its spatial extents.
  int input_shape(int i) { return (*bottom_shape_)[channel_axis_ + i]; }

  /// Each has a value for every spatial axis.
  Blob<int> kernel_shape_;
  Blob<int> stride_;
  Blob<int> pad_;
  Blob<int> dilation_;
  /// The image's channels and spatial extents.
  Blob<int> conv_input_shape_;
  /// The rows of the unfolded image, and the response's spatial extents.
  vector<int> col_buffer_shape_;
  /// The top's spatial extents.
  vector<int> output_shape_;
  const vector<int>* bottom_shape_ = nullptr;

  int num_spatial_axes_ = 0;
  int channel_axis_ = 0;
  /// The images in a blob, and the elements of one in a bottom and in a top.
  int num_ = 0;
  int bottom_dim_ = 0;
  int top_dim_ = 0;
  /// Of a bottom and of a top.
  int channels_ = 0;
  int num_output_ = 0;
  int group_ = 1;
  /// The elements of one channel of a top, and the weights of one group.
  int out_spatial_dim_ = 0;
  int weight_offset_ = 0;
  bool bias_term_ = false;
  /// Whether an image is its own unfolding.
  bool is_1x1_ = false;
  bool force_nd_im2col_ = false;

 private:
  /// The sizes of one group's product: (filters x taps) times (taps x positions).
  struct Product {
    int filters;
    int taps;
    int positions;
  };

  void DeclareParameter(size_t index, const vector<int>& shape, const FillerParameter& filler);
  const Dtype* Unfold(const Dtype* image);
  /// forward_cpu_gemm or backward_cpu_gemm, with the layer's weights.
  void ApplyWeights(bool gives_image, const Dtype* from, Dtype* to);

  Product product_ = {};
  Blob<Dtype> columns_;
};

}  // namespace caffe
