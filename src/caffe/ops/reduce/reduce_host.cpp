#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <utility>
#include <vector>

#include "caffe/ops/reduce/reduce.hpp"

namespace caffe::ops::host {
namespace {

double SummandOf(Summand summand, double x) {
  if (summand == Summand::kValue) return x;
  return summand == Summand::kMagnitude ? std::abs(x) : x * x;
}

double SummandSlope(Summand summand, double x) {
  if (summand == Summand::kValue) return 1;
  if (summand == Summand::kSquare) return 2 * x;
  if (x > 0) return 1;
  return x < 0 ? -1 : 0;  // 0 for a NaN too, as OpenCL's sign() gives.
}

}  // namespace

void SumFibers(const FiberSum& sum, const Tensor& x, const Destination& y) {
  WithRealType(x.type(), [&]<typename T>(T) {
    const Fibers& fibers = sum.fibers;
    const auto in = x.host<const T>();
    const auto out = y.tensor.host<T>();
    for (Index fiber = 0; fiber < fibers.count(); ++fiber) {
      const Index first = fibers.At(fiber, 0);
      double total = 0;
      for (Index k = 0; k < fibers.length; ++k) {
        total += SummandOf(sum.summand, in[first + k * fibers.inner]);
      }
      out[fiber] = static_cast<T>(sum.scale * total + (y.add ? out[fiber] : 0));
    }
  });
}

void SumFibersGradient(const FiberSum& sum, const Tensor& x, const Tensor& dy, const Tensor& dx) {
  WithRealType(dy.type(), [&]<typename T>(T) {
    const Fibers& fibers = sum.fibers;
    const auto in = x.host<const T>();
    const auto out = dx.host<T>();
    for (Index fiber = 0; fiber < fibers.count(); ++fiber) {
      const double scale = sum.scale * dy.host<const T>()[fiber];
      const Index first = fibers.At(fiber, 0);
      for (Index k = 0; k < fibers.length; ++k) {
        const Index i = first + k * fibers.inner;
        out[i] = static_cast<T>(scale * SummandSlope(sum.summand, x ? in[i] : 0));
      }
    }
  });
}

void SelectLargest(const Selection& selection, const Tensor& x, const Tensor& y) {
  WithRealType(x.type(), [&]<typename T>(T) {
    const Fibers& fibers = selection.fibers;
    const Fibers result = selection.result();
    const auto in = x.host<const T>();
    const auto out = y.host<T>();
    std::vector<std::pair<T, Index>> ranks(fibers.length);
    for (Index fiber = 0; fiber < fibers.count(); ++fiber) {
      const Index first = fibers.At(fiber, 0);
      for (Index k = 0; k < fibers.length; ++k) {
        const T value = in[first + k * fibers.inner];
        ranks[k] = {std::isnan(value) ? std::numeric_limits<T>::infinity() : value,
                    selection.prefers_first ? -k : k};
      }
      std::partial_sort(ranks.begin(), ranks.begin() + selection.k, ranks.end(), std::greater());
      for (Index place = 0; place < selection.k; ++place) {
        const Index k = std::abs(ranks[place].second);
        if (selection.indices) out[result.At(fiber, place)] = static_cast<T>(k);
        if (selection.values) {
          out[result.At(fiber, result.length - selection.k + place)] = in[first + k * fibers.inner];
        }
      }
    }
  });
}

}  // namespace caffe::ops::host
