// Unfolds one image into a matrix with a row for each (channel, kernel row, kernel column) and a
// column for each position of the kernel, for users' layers that convolve by `caffe_cpu_gemm`.
#pragma once

namespace caffe {

/// `image_shape` has the channels and then an extent for each spatial axis. `column_shape` has the
/// rows and then the positions along each axis; it follows from the rest, and is checked. Entries
/// that fall in the padding are zero.
template <typename Dtype>
void im2col_nd_cpu(const Dtype* image, int num_spatial_axes, const int* image_shape,
                   const int* column_shape, const int* kernel_shape, const int* pad,
                   const int* stride, const int* dilation, Dtype* columns);

/// The transpose: sets each pixel to the sum of the entries that im2col_nd_cpu copies it to.
template <typename Dtype>
void col2im_nd_cpu(const Dtype* columns, int num_spatial_axes, const int* image_shape,
                   const int* column_shape, const int* kernel_shape, const int* pad,
                   const int* stride, const int* dilation, Dtype* image);

/// The same for two spatial axes.
template <typename Dtype>
void im2col_cpu(const Dtype* image, int channels, int height, int width, int kernel_h, int kernel_w,
                int pad_h, int pad_w, int stride_h, int stride_w, int dilation_h, int dilation_w,
                Dtype* columns);

template <typename Dtype>
void col2im_cpu(const Dtype* columns, int channels, int height, int width, int kernel_h,
                int kernel_w, int pad_h, int pad_w, int stride_h, int stride_w, int dilation_h,
                int dilation_w, Dtype* image);

}  // namespace caffe
