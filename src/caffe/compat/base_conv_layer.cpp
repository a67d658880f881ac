#include "caffe/layers/base_conv_layer.hpp"

#include <boost/make_shared.hpp>
#include <numeric>

#include "caffe/base/error.hpp"
#include "caffe/core/variable.hpp"
#include "caffe/filler.hpp"
#include "caffe/layers/vision/convolution_axes.hpp"

namespace caffe {
namespace {

void SetList(Blob<int>& list, const vector<int>& values) {
  list.Reshape(vector<int>{static_cast<int>(values.size())});
  std::ranges::copy(values, list.mutable_cpu_data());
}

vector<int> EachOf(const std::vector<ops::ConvAxis>& axes, Index ops::ConvAxis::*field) {
  vector<int> values;
  values.reserve(axes.size());
  for (const ops::ConvAxis& axis : axes) values.push_back(static_cast<int>(axis.*field));
  return values;
}

vector<int> Joined(vector<int> first, const vector<int>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

}  // namespace

template <typename Dtype>
void BaseConvolutionLayer<Dtype>::LayerSetUp(const vector<Blob<Dtype>*>& bottom,
                                             const vector<Blob<Dtype>*>& /*top*/) {
  const ConvolutionParameter& given = this->layer_param_.convolution_param();
  const Shape& shape = bottom[0]->variable().shape();
  channel_axis_ = shape.CanonicalAxis(given.axis());
  channels_ = bottom[0]->shape(channel_axis_);
  num_output_ = static_cast<int>(given.num_output());
  group_ = static_cast<int>(given.group());
  bias_term_ = given.bias_term();
  force_nd_im2col_ = given.force_nd_im2col();
  if (num_output_ < 1 || group_ < 1 || channels_ % group_ != 0 || num_output_ % group_ != 0) {
    throw ConfigError("group ({}) must divide the {} channels and num_output ({}), which is needed",
                      group_, channels_, num_output_);
  }

  const Shape extents = shape.Axes(channel_axis_ + 1, shape.rank());
  const std::vector<ops::ConvAxis> axes =
      reverse_dimensions() ? AxesFromOutputs(given, extents) : AxesFromInputs(given, extents);
  num_spatial_axes_ = extents.rank();
  const vector<int> kernel = EachOf(axes, &ops::ConvAxis::kernel);
  SetList(kernel_shape_, kernel);
  SetList(stride_, EachOf(axes, &ops::ConvAxis::stride));
  SetList(pad_, EachOf(axes, &ops::ConvAxis::pad));
  SetList(dilation_, EachOf(axes, &ops::ConvAxis::dilation));
  is_1x1_ = std::ranges::all_of(axes, [](const ops::ConvAxis& axis) {
    return axis.kernel == 1 && axis.stride == 1 && axis.pad == 0;
  });

  const int filters = reverse_dimensions() ? channels_ : num_output_;
  const int depth = (reverse_dimensions() ? num_output_ : channels_) / group_;
  DeclareParameter(0, Joined({filters, depth}, kernel), given.weight_filler());
  if (bias_term_) DeclareParameter(1, {num_output_}, given.bias_filler());
  this->param_propagate_down_.resize(this->blobs_.size(), true);
  product_ = {filters / group_, this->blobs_[0]->count(1), 0};
  weight_offset_ = product_.filters * product_.taps;
}

template <typename Dtype>
void BaseConvolutionLayer<Dtype>::DeclareParameter(size_t index, const vector<int>& shape,
                                                   const FillerParameter& filler) {
  if (index == this->blobs_.size()) {
    this->blobs_.push_back(boost::make_shared<Blob<Dtype>>(shape));
    return Filler<Dtype>(filler).Fill(this->blobs_.back().get());
  }
  Blob<Dtype>& given = *this->blobs_[index];
  // Old files pad a bias to four axes.
  if (given.shape() != shape && given.shape() != Joined({1, 1, 1}, shape)) {
    throw ConfigError("parameter {} was given with shape {}, but must have shape {}", index,
                      given.variable().shape(), Shape(shape.begin(), shape.end()));
  }
  given.Reshape(shape);
}

template <typename Dtype>
void BaseConvolutionLayer<Dtype>::Reshape(const vector<Blob<Dtype>*>& bottom,
                                          const vector<Blob<Dtype>*>& top) {
  const vector<int>& shape = bottom[0]->shape();
  for (const Blob<Dtype>* other : bottom) {
    if (other->shape() != shape || other->num_axes() != channel_axis_ + 1 + num_spatial_axes_ ||
        other->shape(channel_axis_) != channels_) {
      throw ConfigError("a bottom is {}, but all must be alike, with {} channels on axis {} of {}",
                        other->variable().shape(), channels_, channel_axis_,
                        channel_axis_ + 1 + num_spatial_axes_);
    }
  }
  bottom_shape_ = &shape;
  compute_output_shape();
  if (std::ranges::any_of(output_shape_, [](int extent) { return extent < 1; })) {
    throw ConfigError("the kernel does not fit the bottom ({})", bottom[0]->variable().shape());
  }
  const vector<int> outer(shape.begin(), shape.begin() + channel_axis_);
  for (Blob<Dtype>* blob : top) blob->Reshape(Joined(Joined(outer, {num_output_}), output_shape_));
  num_ = bottom[0]->count(0, channel_axis_);
  bottom_dim_ = bottom[0]->count(channel_axis_);
  top_dim_ = top[0]->count(channel_axis_);
  out_spatial_dim_ = top[0]->count(channel_axis_ + 1);

  const Blob<Dtype>& image = reverse_dimensions() ? *top[0] : *bottom[0];
  const Blob<Dtype>& response = reverse_dimensions() ? *bottom[0] : *top[0];
  SetList(conv_input_shape_, {image.shape().begin() + channel_axis_, image.shape().end()});
  col_buffer_shape_.assign(response.shape().begin() + channel_axis_, response.shape().end());
  col_buffer_shape_[0] = product_.taps * group_;
  product_.positions = response.count(channel_axis_ + 1);
  columns_.Reshape(col_buffer_shape_);
}

template <typename Dtype>
void BaseConvolutionLayer<Dtype>::Forward_cpu(const vector<Blob<Dtype>*>& bottom,
                                              const vector<Blob<Dtype>*>& top) {
  for (size_t i = 0; i < bottom.size(); ++i) {
    for (Index n = 0; n < num_; ++n) {
      Dtype* const y = top[i]->mutable_cpu_data() + n * top_dim_;
      ApplyWeights(reverse_dimensions(), bottom[i]->cpu_data() + n * bottom_dim_, y);
      if (bias_term_) forward_cpu_bias(y, this->blobs_[1]->cpu_data());
    }
  }
}

template <typename Dtype>
void BaseConvolutionLayer<Dtype>::Backward_cpu(const vector<Blob<Dtype>*>& top,
                                               const vector<bool>& propagate_down,
                                               const vector<Blob<Dtype>*>& bottom) {
  const bool top_is_image = reverse_dimensions();
  for (size_t i = 0; i < bottom.size(); ++i) {
    for (Index n = 0; n < num_; ++n) {
      const Dtype* const dy = top[i]->cpu_diff() + n * top_dim_;
      if (this->param_propagate_down(0)) {
        const Dtype* const x = bottom[i]->cpu_data() + n * bottom_dim_;
        weight_cpu_gemm(top_is_image ? dy : x, top_is_image ? x : dy,
                        this->blobs_[0]->mutable_cpu_diff());
      }
      if (bias_term_ && this->param_propagate_down(1)) {
        backward_cpu_bias(this->blobs_[1]->mutable_cpu_diff(), dy);
      }
      if (propagate_down[i]) {
        ApplyWeights(!top_is_image, dy, bottom[i]->mutable_cpu_diff() + n * bottom_dim_);
      }
    }
  }
}

template <typename Dtype>
void BaseConvolutionLayer<Dtype>::ApplyWeights(bool gives_image, const Dtype* from, Dtype* to) {
  const Dtype* const weights = this->blobs_[0]->cpu_data();
  if (gives_image) return backward_cpu_gemm(from, weights, to);
  forward_cpu_gemm(from, weights, to);
}

template <typename Dtype>
const Dtype* BaseConvolutionLayer<Dtype>::Unfold(const Dtype* image) {
  if (is_1x1_) return image;
  im2col_nd_cpu(image, num_spatial_axes_, conv_input_shape_.cpu_data(), col_buffer_shape_.data(),
                kernel_shape_.cpu_data(), pad_.cpu_data(), stride_.cpu_data(), dilation_.cpu_data(),
                columns_.mutable_cpu_data());
  return columns_.cpu_data();
}

template <typename Dtype>
void BaseConvolutionLayer<Dtype>::forward_cpu_gemm(const Dtype* image, const Dtype* weights,
                                                   Dtype* response, bool skip_im2col) {
  const Dtype* columns = skip_im2col && !is_1x1_ ? columns_.cpu_data() : Unfold(image);
  const auto [filters, taps, positions] = product_;
  for (Index g = 0; g < group_; ++g) {
    caffe_cpu_gemm(CblasNoTrans, CblasNoTrans, filters, positions, taps, 1,
                   weights + g * weight_offset_, columns + g * taps * positions, 0,
                   response + g * filters * positions);
  }
}

template <typename Dtype>
void BaseConvolutionLayer<Dtype>::backward_cpu_gemm(const Dtype* response, const Dtype* weights,
                                                    Dtype* image) {
  Dtype* const columns = is_1x1_ ? image : columns_.mutable_cpu_data();
  const auto [filters, taps, positions] = product_;
  for (Index g = 0; g < group_; ++g) {
    caffe_cpu_gemm(CblasTrans, CblasNoTrans, taps, positions, filters, 1,
                   weights + g * weight_offset_, response + g * filters * positions, 0,
                   columns + g * taps * positions);
  }
  if (is_1x1_) return;
  col2im_nd_cpu(columns, num_spatial_axes_, conv_input_shape_.cpu_data(), col_buffer_shape_.data(),
                kernel_shape_.cpu_data(), pad_.cpu_data(), stride_.cpu_data(), dilation_.cpu_data(),
                image);
}

template <typename Dtype>
void BaseConvolutionLayer<Dtype>::weight_cpu_gemm(const Dtype* image, const Dtype* response,
                                                  Dtype* weights) {
  const Dtype* columns = Unfold(image);
  const auto [filters, taps, positions] = product_;
  for (Index g = 0; g < group_; ++g) {
    caffe_cpu_gemm(CblasNoTrans, CblasTrans, filters, taps, positions, 1,
                   response + g * filters * positions, columns + g * taps * positions, 1,
                   weights + g * weight_offset_);
  }
}

template <typename Dtype>
void BaseConvolutionLayer<Dtype>::forward_cpu_bias(Dtype* top, const Dtype* bias) {
  for (Index c = 0; c < num_output_; ++c) {
    caffe_add_scalar(out_spatial_dim_, bias[c], top + c * out_spatial_dim_);
  }
}

template <typename Dtype>
void BaseConvolutionLayer<Dtype>::backward_cpu_bias(Dtype* bias, const Dtype* top) {
  for (Index c = 0; c < num_output_; ++c) {
    const Dtype* const plane = top + c * out_spatial_dim_;
    bias[c] += static_cast<Dtype>(std::accumulate(plane, plane + out_spatial_dim_, 0.0));
  }
}

INSTANTIATE_CLASS(BaseConvolutionLayer);

}  // namespace caffe
