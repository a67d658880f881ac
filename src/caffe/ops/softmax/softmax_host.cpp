#include <algorithm>
#include <cmath>
#include <limits>

#include "caffe/ops/softmax/softmax.hpp"

namespace caffe::ops::host {
namespace {

/// `first` and `end` bound a line.
template <typename T>
T LargestOfLine(std::span<const T> x, Index first, Index end, Index stride) {
  T largest = -std::numeric_limits<T>::infinity();
  for (Index i = first; i < end; i += stride) largest = std::max(largest, x[i]);
  return largest;
}

}  // namespace

void Softmax(const Lines& lines, const Tensor& x, const Tensor& y) {
  WithRealType(x.type(), [&]<typename T>(T) {
    const auto in = x.host<const T>();
    const auto out = y.host<T>();
#pragma omp parallel for if (x.count() > 1 << 14)
    for (Index line = 0; line < lines.count(); ++line) {
      const Index first = lines.At(line, 0);
      const Index end = first + lines.length * lines.inner;
      const T largest = LargestOfLine(in, first, end, lines.inner);
      double sum = 0;
      for (Index i = first; i < end; i += lines.inner) sum += out[i] = std::exp(in[i] - largest);
      for (Index i = first; i < end; i += lines.inner) out[i] /= static_cast<T>(sum);
    }
  });
}

void SoftmaxNormalizers(const Lines& lines, const Tensor& x, const Tensor& normalizers) {
  WithRealType(x.type(), [&]<typename T>(T) {
    const auto in = x.host<const T>();
    const auto out = normalizers.host<T>();
#pragma omp parallel for if (x.count() > 1 << 14)
    for (Index line = 0; line < lines.count(); ++line) {
      const Index first = lines.At(line, 0);
      const Index end = first + lines.length * lines.inner;
      const T largest = LargestOfLine(in, first, end, lines.inner);
      double sum = 0;
      for (Index i = first; i < end; i += lines.inner) sum += std::exp(in[i] - largest);
      out[2 * line] = largest;
      out[2 * line + 1] = static_cast<T>(1 / sum);
    }
  });
}

void SoftmaxGradient(const Lines& lines, const Tensor& y, const Tensor& dy, const Tensor& dx) {
  WithRealType(y.type(), [&]<typename T>(T) {
    const auto p = y.host<const T>();
    const auto in = dy.host<const T>();
    const auto out = dx.host<T>();
#pragma omp parallel for if (dy.count() > 1 << 15)
    for (Index line = 0; line < lines.count(); ++line) {
      const Index first = lines.At(line, 0);
      const Index end = first + lines.length * lines.inner;
      double dot = 0;
      for (Index i = first; i < end; i += lines.inner) dot += in[i] * p[i];
      for (Index i = first; i < end; i += lines.inner) {
        out[i] = p[i] * (in[i] - static_cast<T>(dot));
      }
    }
  });
}

}  // namespace caffe::ops::host
