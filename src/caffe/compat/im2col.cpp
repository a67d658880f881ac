#include "caffe/util/im2col.hpp"

#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/ops/conv/im2col.hpp"

namespace caffe {
namespace {

/// The caller's image and columns as the op wants them.
struct Unfolding {
  template <typename Dtype>
  Unfolding(int channels, std::vector<ops::ConvAxis> all_axes, const Dtype* image_data,
            const Dtype* column_data)
      : axes(std::move(all_axes)), ctx(Context::Host(DataTypeOf<Dtype>())) {
    Shape pixels{channels};
    Shape taps{channels};
    Shape positions;
    for (const ops::ConvAxis& axis : axes) {
      pixels.push_back(axis.input);
      taps.push_back(axis.kernel);
      positions.push_back(axis.output());
    }
    image = Borrow(image_data, pixels);
    columns = Borrow(column_data, taps.Append(positions));
  }

  template <typename Dtype>
  static Tensor Borrow(const Dtype* data, const Shape& shape) {
    constexpr DataType kType = DataTypeOf<Dtype>();
    return {
        std::make_shared<Memory>(nullptr, const_cast<Dtype*>(data), shape.count() * SizeOf(kType)),
        0, shape, RowMajor(kType)};
  }

  std::vector<ops::ConvAxis> axes;
  Tensor image;
  Tensor columns;
  Context ctx;
};

std::vector<ops::ConvAxis> AxesOfLists(int count, const int* image_shape, const int* column_shape,
                                       const int* kernel_shape, const int* pad, const int* stride,
                                       const int* dilation) {
  std::vector<ops::ConvAxis> axes;
  for (int i = 0; i < count; ++i) {
    axes.push_back({image_shape[1 + i], kernel_shape[i], stride[i], pad[i], dilation[i]});
    if (axes.back().output() != column_shape[1 + i]) {
      throw ConfigError("the kernel has {} positions on spatial axis {}, but the columns have {}",
                        axes.back().output(), i, column_shape[1 + i]);
    }
  }
  return axes;
}

}  // namespace

template <typename Dtype>
void im2col_nd_cpu(const Dtype* image, int num_spatial_axes, const int* image_shape,
                   const int* column_shape, const int* kernel_shape, const int* pad,
                   const int* stride, const int* dilation, Dtype* columns) {
  Unfolding job(
      image_shape[0],
      AxesOfLists(num_spatial_axes, image_shape, column_shape, kernel_shape, pad, stride, dilation),
      image, columns);
  ops::Im2col(job.ctx, job.axes, job.image, job.columns);
}

template <typename Dtype>
void col2im_nd_cpu(const Dtype* columns, int num_spatial_axes, const int* image_shape,
                   const int* column_shape, const int* kernel_shape, const int* pad,
                   const int* stride, const int* dilation, Dtype* image) {
  Unfolding job(
      image_shape[0],
      AxesOfLists(num_spatial_axes, image_shape, column_shape, kernel_shape, pad, stride, dilation),
      image, columns);
  ops::Col2im(job.ctx, job.axes, job.columns, job.image);
}

template <typename Dtype>
void im2col_cpu(const Dtype* image, int channels, int height, int width, int kernel_h, int kernel_w,
                int pad_h, int pad_w, int stride_h, int stride_w, int dilation_h, int dilation_w,
                Dtype* columns) {
  Unfolding job(channels,
                {{height, kernel_h, stride_h, pad_h, dilation_h},
                 {width, kernel_w, stride_w, pad_w, dilation_w}},
                image, columns);
  ops::Im2col(job.ctx, job.axes, job.image, job.columns);
}

template <typename Dtype>
void col2im_cpu(const Dtype* columns, int channels, int height, int width, int kernel_h,
                int kernel_w, int pad_h, int pad_w, int stride_h, int stride_w, int dilation_h,
                int dilation_w, Dtype* image) {
  Unfolding job(channels,
                {{height, kernel_h, stride_h, pad_h, dilation_h},
                 {width, kernel_w, stride_w, pad_w, dilation_w}},
                image, columns);
  ops::Col2im(job.ctx, job.axes, job.columns, job.image);
}

template decltype(im2col_cpu<float>) im2col_cpu<float>;
template decltype(im2col_cpu<double>) im2col_cpu<double>;
template decltype(col2im_cpu<float>) col2im_cpu<float>;
template decltype(col2im_cpu<double>) col2im_cpu<double>;
template decltype(im2col_nd_cpu<float>) im2col_nd_cpu<float>;
template decltype(im2col_nd_cpu<double>) im2col_nd_cpu<double>;
template decltype(col2im_nd_cpu<float>) col2im_nd_cpu<float>;
template decltype(col2im_nd_cpu<double>) col2im_nd_cpu<double>;

}  // namespace caffe
