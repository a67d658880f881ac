#include "caffe/util/im2col.hpp"

#include <array>

#include "caffe/ops/conv/im2col.hpp"

namespace caffe {
namespace {

/// The caller's image and columns as the op wants them.
struct Unfolding {
  template <typename Dtype>
  Unfolding(int channels, const ops::ConvAxis& down, const ops::ConvAxis& across,
            const Dtype* image_data, const Dtype* column_data)
      : axes{down, across},
        image(Borrow(image_data, {channels, down.input, across.input})),
        columns(Borrow(column_data,
                       {channels, down.kernel, across.kernel, down.output(), across.output()})),
        ctx(Context::Host(DataTypeOf<Dtype>())) {}

  template <typename Dtype>
  static Tensor Borrow(const Dtype* data, const Shape& shape) {
    constexpr DataType kType = DataTypeOf<Dtype>();
    return {
        std::make_shared<Memory>(nullptr, const_cast<Dtype*>(data), shape.count() * SizeOf(kType)),
        0, shape, RowMajor(kType)};
  }

  std::array<ops::ConvAxis, 2> axes;
  Tensor image;
  Tensor columns;
  Context ctx;
};

}  // namespace

template <typename Dtype>
void im2col_cpu(const Dtype* image, int channels, int height, int width, int kernel_h, int kernel_w,
                int pad_h, int pad_w, int stride_h, int stride_w, int dilation_h, int dilation_w,
                Dtype* columns) {
  Unfolding job(channels, {height, kernel_h, stride_h, pad_h, dilation_h},
                {width, kernel_w, stride_w, pad_w, dilation_w}, image, columns);
  ops::Im2col(job.ctx, job.axes, job.image, job.columns);
}

template <typename Dtype>
void col2im_cpu(const Dtype* columns, int channels, int height, int width, int kernel_h,
                int kernel_w, int pad_h, int pad_w, int stride_h, int stride_w, int dilation_h,
                int dilation_w, Dtype* image) {
  Unfolding job(channels, {height, kernel_h, stride_h, pad_h, dilation_h},
                {width, kernel_w, stride_w, pad_w, dilation_w}, image, columns);
  ops::Col2im(job.ctx, job.axes, job.columns, job.image);
}

template void im2col_cpu(const float*, int, int, int, int, int, int, int, int, int, int, int,
                         float*);
template void im2col_cpu(const double*, int, int, int, int, int, int, int, int, int, int, int,
                         double*);
template void col2im_cpu(const float*, int, int, int, int, int, int, int, int, int, int, int,
                         float*);
template void col2im_cpu(const double*, int, int, int, int, int, int, int, int, int, int, int,
                         double*);

}  // namespace caffe
