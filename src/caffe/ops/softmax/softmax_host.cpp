#include <algorithm>
#include <cmath>
#include <limits>

#include "caffe/ops/softmax/softmax.hpp"

namespace caffe::ops::host {

void Softmax(const Fibers& fibers, const Tensor& x, const Tensor& y) {
  WithRealType(x.type(), [&]<typename T>(T) {
    const auto in = x.host<const T>();
    const auto out = y.host<T>();
#pragma omp parallel for if (x.count() > 1 << 14)
    for (Index fiber = 0; fiber < fibers.count(); ++fiber) {
      const Index first = fibers.At(fiber, 0);
      const Index end = first + fibers.length * fibers.inner;
      T largest = -std::numeric_limits<T>::infinity();
      for (Index i = first; i < end; i += fibers.inner) largest = std::max(largest, in[i]);
      double sum = 0;
      for (Index i = first; i < end; i += fibers.inner) sum += out[i] = std::exp(in[i] - largest);
      for (Index i = first; i < end; i += fibers.inner) out[i] /= static_cast<T>(sum);
    }
  });
}

void SoftmaxGradient(const Fibers& fibers, const Tensor& y, const Tensor& dy, const Tensor& dx) {
  WithRealType(y.type(), [&]<typename T>(T) {
    const auto p = y.host<const T>();
    const auto in = dy.host<const T>();
    const auto out = dx.host<T>();
#pragma omp parallel for if (dy.count() > 1 << 15)
    for (Index fiber = 0; fiber < fibers.count(); ++fiber) {
      const Index first = fibers.At(fiber, 0);
      const Index end = first + fibers.length * fibers.inner;
      double dot = 0;
      for (Index i = first; i < end; i += fibers.inner) dot += in[i] * p[i];
      for (Index i = first; i < end; i += fibers.inner) {
        out[i] = p[i] * (in[i] - static_cast<T>(dot));
      }
    }
  });
}

}  // namespace caffe::ops::host
