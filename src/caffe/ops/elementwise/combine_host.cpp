#include <cmath>
#include <functional>

#include "caffe/ops/elementwise/combine.hpp"
#include "caffe/ops/elementwise/each_element.hpp"

namespace caffe::ops::host {
namespace {

/// y = merge(y, term).
template <typename T, typename Merge>
void MergeTerm(const Term& term, const Tensor& y, Merge merge) {
  const T* in = term.values.host<const T>().data();
  const auto weight = static_cast<T>(term.weight);
  T* out = y.host<T>().data();
  ForEachElement(y.count(), [=](Index i) { out[i] = merge(out[i], weight * in[i]); });
}

}  // namespace

void Combine(Combination how, std::span<const Term> terms, const Tensor& y) {
  WithRealType(y.type(), [&]<typename T>(T) {
    MergeTerm<T>(terms.front(), y, [](T /*stale*/, T first) { return first; });
    for (const Term& term : terms.subspan(1)) {
      if (how == Combination::kSum) {
        MergeTerm<T>(term, y, std::plus<T>());
      } else if (how == Combination::kProduct) {
        MergeTerm<T>(term, y, std::multiplies<T>());
      } else {
        MergeTerm<T>(term, y, [](T p, T q) { return q > p || std::isnan(q) ? q : p; });
      }
    }
  });
}

void ClaimGradient(const Tensor& x, const Tensor& y, const Tensor& dy, const Tensor& dx,
                   const Tensor& rest) {
  WithRealType(x.type(), [&]<typename T>(T) {
    const auto operand = x.host<const T>();
    const auto maximum = y.host<const T>();
    const auto offered = dy.host<const T>();
    const auto claimed = dx.host<T>();
    const auto left = rest.host<T>();
    ForEachElement(x.count(), [=](Index i) {
      const T gradient = offered[i];
      const bool wins = operand[i] == maximum[i];
      claimed[i] = wins ? gradient : 0;
      left[i] = wins ? 0 : gradient;
    });
  });
}

}  // namespace caffe::ops::host
