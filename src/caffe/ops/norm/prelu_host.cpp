#include "caffe/ops/norm/channel_extents.hpp"
#include "caffe/ops/norm/prelu.hpp"

namespace caffe::ops::host {

void ParametricRectify(const Tensor& x, const Tensor& slopes, const Tensor& y) {
  WithRealType(x.type(), [&]<typename T>(T) {
    const ChannelExtents extents(x.shape());
    const auto input = x.host<const T>();
    const auto slope = slopes.host<const T>();
    const auto output = y.host<T>();
#pragma omp parallel for
    for (Index c = 0; c < extents.channels; ++c) {
      extents.ForEachIn(c, [&](Index i) { output[i] = input[i] * (input[i] > 0 ? 1 : slope[c]); });
    }
  });
}

void ParametricRectifyGradient(const Tensor& x, const Tensor& slopes, const Tensor& dy,
                               const Tensor& dx, const Destination& dslopes) {
  WithRealType(x.type(), [&]<typename T>(T) {
    const ChannelExtents extents(x.shape());
    const auto input = x.host<const T>();
    const auto slope = slopes.host<const T>();
    const auto from = dy.host<const T>();
    const auto to = dx.host<T>();
    const auto sums = dslopes.tensor.host<T>();
#pragma omp parallel for
    for (Index c = 0; c < extents.channels; ++c) {
      double sum = dslopes.add ? sums[c] : 0;
      extents.ForEachIn(c, [&](Index i) {
        const bool positive = input[i] > 0;
        sum += positive ? 0 : from[i] * input[i];
        if (dx) to[i] = from[i] * (positive ? 1 : slope[c]);
      });
      if (dslopes) sums[c] = static_cast<T>(sum);
    }
  });
}

}  // namespace caffe::ops::host
