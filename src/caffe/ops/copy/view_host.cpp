#include <algorithm>

#include "caffe/core/parallel.hpp"
#include "caffe/ops/copy/memory_order.hpp"
#include "caffe/ops/copy/view.hpp"

namespace caffe::ops::host {
namespace {

/// Copies the elements that `axes` span from `in_whole` on. Returns what follows them in the part.
template <typename T>
T* CopyViewAxes(Towards towards, std::span<const View::Axis> axes, T* in_part, T* in_whole) {
  const auto [extent, stride] = axes.back();
  if (axes.size() > 1) {
    for (Index i = 0; i < extent; ++i) {
      in_part = CopyViewAxes(towards, axes.first(axes.size() - 1), in_part, in_whole + i * stride);
    }
    return in_part;
  }
  if (stride == 1) {
    const bool fills_whole = towards == Towards::kWhole;
    std::copy_n(fills_whole ? in_part : in_whole, extent, fills_whole ? in_whole : in_part);
  } else if (towards == Towards::kWhole) {
    for (Index i = 0; i < extent; ++i) in_whole[i * stride] = in_part[i];
  } else {
    for (Index i = 0; i < extent; ++i) in_part[i] = in_whole[i * stride];
  }
  return in_part + extent;
}

}  // namespace

void CopyView(Towards towards, const View& view, const Tensor& part, const Tensor& whole) {
  WithRealType(whole.type(), [&]<typename T>(T) {
    const View::Axis outermost = view.axes.back();
    const Index size = part.count() / outermost.extent;
    ForEachRange(outermost.extent, size, [&](IndexRange range) {
      std::vector<View::Axis> axes = view.axes;
      axes.back().extent = range.size();
      CopyViewAxes(towards, axes, part.host<T>().data() + range.first * size,
                   whole.host<T>().data() + view.start + range.first * outermost.stride);
    });
  });
}

void SumTiles(int axis, const Tensor& dy, const Tensor& dx) {
  const Index length = RowLength(dx, axis);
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
