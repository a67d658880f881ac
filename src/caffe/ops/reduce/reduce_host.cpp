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

void SumLines(const LineSum& sum, const Tensor& x, const Destination& y) {
  WithRealType(x.type(), [&]<typename T>(T) {
    const Lines& lines = sum.lines;
    const auto in = x.host<const T>();
    const auto out = y.tensor.host<T>();
    for (Index line = 0; line < lines.count(); ++line) {
      const Index first = lines.At(line, 0);
      double total = 0;
      for (Index k = 0; k < lines.length; ++k) {
        total += SummandOf(sum.summand, in[first + k * lines.inner]);
      }
      out[line] = static_cast<T>(sum.scale * total + (y.add ? out[line] : 0));
    }
  });
}

void SumLinesGradient(const LineSum& sum, const Tensor& x, const Tensor& dy, const Tensor& dx) {
  WithRealType(dy.type(), [&]<typename T>(T) {
    const Lines& lines = sum.lines;
    const auto in = x.host<const T>();
    const auto out = dx.host<T>();
    for (Index line = 0; line < lines.count(); ++line) {
      const double scale = sum.scale * dy.host<const T>()[line];
      const Index first = lines.At(line, 0);
      for (Index k = 0; k < lines.length; ++k) {
        const Index i = first + k * lines.inner;
        out[i] = static_cast<T>(scale * SummandSlope(sum.summand, x ? in[i] : 0));
      }
    }
  });
}

void SelectLargest(const Selection& selection, const Tensor& x, const Tensor& y) {
  WithRealType(x.type(), [&]<typename T>(T) {
    const Lines& lines = selection.lines;
    const Lines result = selection.result();
    const auto in = x.host<const T>();
    const auto out = y.host<T>();
    std::vector<std::pair<T, Index>> ranks(lines.length);
    for (Index line = 0; line < lines.count(); ++line) {
      const Index first = lines.At(line, 0);
      for (Index k = 0; k < lines.length; ++k) {
        const T value = in[first + k * lines.inner];
        ranks[k] = {std::isnan(value) ? std::numeric_limits<T>::infinity() : value,
                    selection.prefers_first ? -k : k};
      }
      std::partial_sort(ranks.begin(), ranks.begin() + selection.k, ranks.end(), std::greater());
      for (Index place = 0; place < selection.k; ++place) {
        const Index k = std::abs(ranks[place].second);
        if (selection.indices) out[result.At(line, place)] = static_cast<T>(k);
        if (selection.values) {
          out[result.At(line, result.length - selection.k + place)] = in[first + k * lines.inner];
        }
      }
    }
  });
}

}  // namespace caffe::ops::host
