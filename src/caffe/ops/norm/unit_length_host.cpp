#include <cmath>

#include "caffe/ops/norm/unit_length.hpp"

namespace caffe::ops::host {
namespace {

/// Calls `visit` with each line's number, its start, and the sum of a * b over it.
template <typename T, typename Visit>
void ForEachLineDot(const Lines& lines, const T* a, const T* b, const Visit& visit) {
#pragma omp parallel for if (lines.count() * lines.length > 1 << 14)
  for (Index line = 0; line < lines.count(); ++line) {
    const Index first = lines.At(line, 0);
    double dot = 0;
#pragma omp simd reduction(+ : dot)
    for (Index k = 0; k < lines.length; ++k) {
      dot += static_cast<double>(a[first + k * lines.inner]) * b[first + k * lines.inner];
    }
    visit(line, first, dot);
  }
}

}  // namespace

void ScaleToUnitLength(const Lines& lines, double epsilon, const Tensor& x, const Tensor& y,
                       const Tensor& factors) {
  WithRealType(x.type(), [&]<typename T>(T) {
    const T* in = x.host<const T>().data();
    T* out = y.host<T>().data();
    T* kept = factors.host<T>().data();
    ForEachLineDot(lines, in, in, [&](Index line, Index first, double squares) {
      const T factor = kept[line] = static_cast<T>(1 / std::sqrt(squares + epsilon));
      const Index end = first + lines.length * lines.inner;
      for (Index i = first; i < end; i += lines.inner) out[i] = factor * in[i];
    });
  });
}

void UnitLengthGradient(const Lines& lines, const Tensor& y, const Tensor& factors,
                        const Tensor& dy, const Tensor& dx) {
  WithRealType(y.type(), [&]<typename T>(T) {
    const T* unit = y.host<const T>().data();
    const T* kept = factors.host<const T>().data();
    const T* in = dy.host<const T>().data();
    T* out = dx.host<T>().data();
    ForEachLineDot(lines, unit, in, [&](Index line, Index first, double dot) {
      const Index end = first + lines.length * lines.inner;
      for (Index i = first; i < end; i += lines.inner) {
        out[i] = kept[line] * (in[i] - unit[i] * static_cast<T>(dot));
      }
    });
  });
}

}  // namespace caffe::ops::host
