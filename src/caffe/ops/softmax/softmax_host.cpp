#include <algorithm>
#include <cmath>
#include <limits>

#include "caffe/ops/softmax/softmax.hpp"

namespace caffe::ops::host {
namespace {

/// `first` and `end` bound a fiber.
template <typename T>
T LargestOfFiber(std::span<const T> x, Index first, Index end, Index stride) {
  T largest = -std::numeric_limits<T>::infinity();
  for (Index i = first; i < end; i += stride) largest = std::max(largest, x[i]);
  return largest;
}

}  // namespace

void Softmax(const Fibers& fibers, const Tensor& x, const Tensor& y) {
  WithRealType(x.type(), [&]<typename T>(T) {
    const auto in = x.host<const T>();
    const auto out = y.host<T>();
#pragma omp parallel for if (x.count() > 1 << 14)
    for (Index fiber = 0; fiber < fibers.count(); ++fiber) {
      const Index first = fibers.At(fiber, 0);
      const Index end = first + fibers.length * fibers.inner;
      const T largest = LargestOfFiber(in, first, end, fibers.inner);
      double sum = 0;
      for (Index i = first; i < end; i += fibers.inner) sum += out[i] = std::exp(in[i] - largest);
      for (Index i = first; i < end; i += fibers.inner) out[i] /= static_cast<T>(sum);
    }
  });
}

void SoftmaxNormalizers(const Fibers& fibers, const Tensor& x, const Tensor& normalizers) {
  WithRealType(x.type(), [&]<typename T>(T) {
    const auto in = x.host<const T>();
    const auto out = normalizers.host<T>();
#pragma omp parallel for if (x.count() > 1 << 14)
    for (Index fiber = 0; fiber < fibers.count(); ++fiber) {
      const Index first = fibers.At(fiber, 0);
      const Index end = first + fibers.length * fibers.inner;
      const T largest = LargestOfFiber(in, first, end, fibers.inner);
      double sum = 0;
      for (Index i = first; i < end; i += fibers.inner) sum += std::exp(in[i] - largest);
      out[2 * fiber] = largest;
      out[2 * fiber + 1] = static_cast<T>(1 / sum);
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
