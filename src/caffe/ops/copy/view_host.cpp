#include "caffe/ops/copy/view.hpp"

namespace caffe::ops::host {

void CopyView(Towards towards, const View& view, const Tensor& part, const Tensor& whole) {
  const Index length = view.axes.front().extent;
  const Index step = view.axes.front().stride;
  WithRealType(whole.type(), [&]<typename T>(T) {
    for (Index row = 0; row < part.count() / length; ++row) {
      T* in_part = part.host<T>().data() + row * length;
      T* in_whole = whole.host<T>().data() + view.start;
      Index rest = row;
      for (const View::Axis& axis : std::span(view.axes).subspan(1)) {
        in_whole += rest % axis.extent * axis.stride;
        rest /= axis.extent;
      }
      for (Index i = 0; i < length; ++i) {
        if (towards == Towards::kWhole) {
          in_whole[i * step] = in_part[i];
        } else {
          in_part[i] = in_whole[i * step];
        }
      }
    }
  });
}

void SumTiles(int axis, const Tensor& dy, const Tensor& dx) {
  const Index length = dx.shape().count(axis);
  const Index tiles = dy.count() / dx.count();
  WithRealType(dx.type(), [&]<typename T>(T) {
    const auto in = dy.host<const T>();
    const auto out = dx.host<T>();
    for (Index i = 0; i < dx.count(); ++i) {
      const Index first = i / length * length * tiles + i % length;
      T sum = 0;
      for (Index tile = 0; tile < tiles; ++tile) sum += in[first + tile * length];
      out[i] = sum;
    }
  });
}

}  // namespace caffe::ops::host
