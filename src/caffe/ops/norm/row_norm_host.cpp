#include <cmath>
#include <vector>

#include "caffe/core/parallel.hpp"
#include "caffe/ops/norm/row_norm.hpp"

namespace caffe::ops::host {
namespace {

/// The mean of `term(i)`. Short runs add up in vectors, and their sums in double.
template <typename T, typename Term>
T MeanOfRow(Index length, const Term& term) {
  constexpr Index kRun = 256;
  double total = 0;
  for (Index first = 0; first < length; first += kRun) {
    const Index last = std::min(first + kRun, length);
    T sum = 0;
#pragma omp simd reduction(+ : sum)
    for (Index i = first; i < last; ++i) sum += term(i);
    total += sum;
  }
  return static_cast<T>(total / static_cast<double>(length));
}

template <typename T>
std::vector<T> ColumnValues(const Tensor& given, Index length, T otherwise) {
  if (!given) return std::vector<T>(length, otherwise);
  return {given.host<const T>().begin(), given.host<const T>().end()};
}

template <typename Visit>
void ForEachNormalizedRow(const Tensor& x, const Visit& visit) {
  ForEachRange(x.shape()[0], x.shape()[1], [&](IndexRange rows) {
    for (Index row = rows.first; row < rows.last; ++row) visit(row);
  });
}

}  // namespace

void NormalizeRows(const RowNorm& norm, double epsilon, const Tensor& offsets, const Tensor& y) {
  WithRealType(y.type(), [&]<typename T>(T) {
    const Index length = y.shape()[1];
    const std::vector<T> factor = ColumnValues<T>(norm.factors, length, 1);
    const std::vector<T> offset = ColumnValues<T>(offsets, length, 0);
    ForEachNormalizedRow(y, [&](Index row) {
      const T* const x = &norm.x.host<const T>()[row * length];
      const T mean = norm.centres ? MeanOfRow<T>(length, [=](Index i) { return x[i]; }) : 0;
      const T variance =
          MeanOfRow<T>(length, [=](Index i) { return (x[i] - mean) * (x[i] - mean); });
      const auto inverse = static_cast<T>(1 / std::sqrt(variance + epsilon));
      norm.statistics.host<T>()[2 * row] = mean;
      norm.statistics.host<T>()[2 * row + 1] = inverse;
      T* const result = &y.host<T>()[row * length];
      for (Index i = 0; i < length; ++i)
        result[i] = (x[i] - mean) * inverse * factor[i] + offset[i];
    });
  });
}

void NormalizeRowsGradient(const RowNorm& norm, const Tensor& dy, const Tensor& dx,
                           const Tensor& factor_terms) {
  WithRealType(dx.type(), [&]<typename T>(T) {
    const Index length = dx.shape()[1];
    const std::vector<T> factor = ColumnValues<T>(norm.factors, length, 1);
    ForEachNormalizedRow(dx, [&](Index row) {
      const T* const x = &norm.x.host<const T>()[row * length];
      const T* const g = &dy.host<const T>()[row * length];
      const T mean = norm.statistics.host<const T>()[2 * row];
      const T inverse = norm.statistics.host<const T>()[2 * row + 1];
      const auto normalized = [=](Index i) { return (x[i] - mean) * inverse; };
      const auto slope = [&](Index i) { return g[i] * factor[i]; };
      const T drift = norm.centres ? MeanOfRow<T>(length, slope) : 0;
      const T stretch = MeanOfRow<T>(length, [&](Index i) { return slope(i) * normalized(i); });
      T* const result = &dx.host<T>()[row * length];
      for (Index i = 0; i < length; ++i) {
        result[i] = (slope(i) - drift - normalized(i) * stretch) * inverse;
      }
      if (!factor_terms) return;
      T* const terms = &factor_terms.host<T>()[row * length];
      for (Index i = 0; i < length; ++i) terms[i] = g[i] * normalized(i);
    });
  });
}

}  // namespace caffe::ops::host
