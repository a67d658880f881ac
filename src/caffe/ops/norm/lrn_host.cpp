#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "caffe/ops/norm/lrn.hpp"

namespace caffe::ops::host {
namespace {

/// The sum of `term` over the row-major positions in the neighbourhood of `position`.
template <typename Term>
auto SumOverNeighbours(const LocalResponse& response, const Shape& shape, Index position,
                       const Term& term) {
  const auto sum_along = [&](Index centre, Index extent, Index pitch, const auto& addend) {
    const Index at = centre / pitch % extent;
    decltype(term(0)) sum = 0;
    const Index last = std::min(at + response.radius, extent - 1);
    for (Index i = std::max<Index>(at - response.radius, 0); i <= last; ++i) {
      sum += addend(centre + (i - at) * pitch);
    }
    return sum;
  };
  if (response.across_channels) return sum_along(position, shape[1], shape[2] * shape[3], term);
  return sum_along(position, shape[2], shape[3],
                   [&](Index in_row) { return sum_along(in_row, shape[3], 1, term); });
}

/// What is raised to -power.
template <typename T>
T ResponseBase(const LocalResponse& response, const Shape& shape, std::span<const T> x,
               Index position) {
  const T squares =
      SumOverNeighbours(response, shape, position, [&](Index i) { return x[i] * x[i]; });
  return static_cast<T>(response.bias + response.factor * squares);
}

}  // namespace

void NormalizeLocally(const LocalResponse& response, const Tensor& x, const Tensor& y) {
  WithRealType(x.type(), [&]<typename T>(T) {
    const auto input = x.host<const T>();
    const auto output = y.host<T>();
    const auto exponent = static_cast<T>(-response.power);
#pragma omp parallel for
    for (Index i = 0; i < x.count(); ++i) {
      output[i] = input[i] * std::pow(ResponseBase(response, x.shape(), input, i), exponent);
    }
  });
}

void NormalizeLocallyGradient(const LocalResponse& response, const Tensor& x, const Tensor& dy,
                              const Tensor& dx) {
  WithRealType(x.type(), [&]<typename T>(T) {
    const auto input = x.host<const T>();
    const auto from = dy.host<const T>();
    const auto to = dx.host<T>();
    const auto exponent = static_cast<T>(-response.power);
    std::vector<T> dsquares(input.size());
#pragma omp parallel for
    for (Index i = 0; i < x.count(); ++i) {
      const T base = ResponseBase(response, x.shape(), input, i);
      to[i] = from[i] * std::pow(base, exponent);
      dsquares[i] = to[i] * input[i] * exponent * static_cast<T>(response.factor) / base;
    }
#pragma omp parallel for
    for (Index i = 0; i < x.count(); ++i) {
      to[i] += 2 * input[i] *
               SumOverNeighbours(response, x.shape(), i, [&](Index j) { return dsquares[j]; });
    }
  });
}

}  // namespace caffe::ops::host
