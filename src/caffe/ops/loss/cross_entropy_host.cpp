#include <algorithm>
#include <cmath>

#include "caffe/ops/loss/cross_entropy.hpp"

namespace caffe::ops::host {
namespace {

/// One score's term, that term's derivative by log(p), and p.
struct EntropyTerm {
  double value;
  double slope;
  double probability;
};

template <typename T>
double WeightOfClass(const CrossEntropyTerms& terms, Index k) {
  return terms.weights ? terms.weights.host<const T>()[k] : 1;
}

template <typename T>
EntropyTerm EntropyTermOf(const CrossEntropyTerms& terms, Index line, Index k, Index label) {
  const Index i = terms.x.lines.At(line, k);
  const auto pair = terms.normalizers.host<const T>().subspan(2 * line, 2);
  const double log_p =
      std::min(double{terms.x.scores.host<const T>()[i]} - pair[0] + std::log(pair[1]), 0.0);
  const double p = std::exp(log_p);
  const double given =
      terms.are_soft ? terms.x.labels.values.host<const T>()[i] : static_cast<T>(k == label);
  const double target =
      (1 - terms.smoothing) * given + terms.smoothing / static_cast<double>(terms.x.lines.length);
  const double share = terms.alpha * WeightOfClass<T>(terms, k) * target;
  // A score of minus infinity rules its class out.
  if (share == 0 && !std::isnan(p)) return {0, 0, p};
  if (terms.gamma == 0) return {-share * log_p, -share, p};
  const double rest = -std::expm1(log_p);
  const double focused = share * std::pow(rest, terms.gamma);
  return {-focused * log_p, -focused * (1 - terms.gamma * p * (rest > 0 ? log_p / rest : -1)), p};
}

}  // namespace

void CrossEntropy(const CrossEntropyTerms& terms, const Fault& fault, const Mean& loss) {
  const Classified& x = terms.x;
  WithRealType(x.scores.type(), [&]<typename T>(T) {
    const auto labels = x.labels.values.host<const T>();
    double sum = 0;
    double valid = 0;
    for (Index line = 0; line < x.lines.count(); ++line) {
      const Index label = terms.are_soft ? 0 : x.labels.CheckedClassOf(labels[line], fault);
      if (label == Labels::kNone) continue;
      for (Index k = 0; k < x.lines.length; ++k)
        sum += EntropyTermOf<T>(terms, line, k, label).value;
      valid += terms.counts_weights ? WeightOfClass<T>(terms, label) : 1;
    }
    loss.Store<T>(sum, valid);
  });
}

void CrossEntropyGradient(const CrossEntropyTerms& terms, const TermWeight& weight,
                          const Tensor& dx) {
  const Classified& x = terms.x;
  WithRealType(dx.type(), [&]<typename T>(T) {
    const double factor = weight.OnHost();
    const auto labels = x.labels.values.host<const T>();
    const auto out = dx.host<T>();
#pragma omp parallel for if (dx.count() > 1 << 14)
    for (Index line = 0; line < x.lines.count(); ++line) {
      const Index label = terms.are_soft ? 0 : x.labels.ClassOf(labels[line]);
      double slopes = 0;
      for (Index k = 0; k < x.lines.length; ++k)
        slopes += EntropyTermOf<T>(terms, line, k, label).slope;
      for (Index k = 0; k < x.lines.length; ++k) {
        const EntropyTerm term = EntropyTermOf<T>(terms, line, k, label);
        const double slope = factor * (term.slope - term.probability * slopes);
        out[x.lines.At(line, k)] = label == Labels::kNone ? 0 : static_cast<T>(slope);
      }
    }
  });
}

}  // namespace caffe::ops::host
