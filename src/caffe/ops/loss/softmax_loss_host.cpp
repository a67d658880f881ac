#include <algorithm>
#include <cmath>
#include <limits>

#include "caffe/ops/loss/softmax_loss.hpp"

namespace caffe::ops::host {

void SoftmaxLoss(const Classified& x, const Tensor& normalizers, const Fault& fault,
                 const Mean& loss, const Tensor& each) {
  WithRealType(x.scores.type(), [&]<typename T>(T) {
    const double least = std::log(double{std::numeric_limits<float>::min()});
    const auto scores = x.scores.host<const T>();
    const auto labels = x.labels.values.host<const T>();
    const auto pairs = normalizers.host<const T>();
    const auto terms = each.host<T>();
    std::ranges::fill(terms, 0);
    double sum = 0;
    Index valid = 0;
    for (Index line = 0; line < x.lines.count(); ++line) {
      const Index label = x.labels.CheckedClassOf(labels[line], fault);
      if (label == Labels::kNone) continue;
      const double below_largest = scores[x.lines.At(line, label)] - pairs[2 * line];
      const double term = -std::max(below_largest + std::log(pairs[2 * line + 1]), least);
      if (!terms.empty()) terms[line] = static_cast<T>(term);
      sum += term;
      ++valid;
    }
    loss.Store<T>(sum, valid);
  });
}

void SoftmaxLossGradient(const Classified& x, const Tensor& normalizers, const TermWeight& weight,
                         const Tensor& dx) {
  WithRealType(x.scores.type(), [&]<typename T>(T) {
    const auto factor = static_cast<T>(weight.OnHost());
    const auto scores = x.scores.host<const T>();
    const auto labels = x.labels.values.host<const T>();
    const auto pairs = normalizers.host<const T>();
    const auto out = dx.host<T>();
#pragma omp parallel for if (dx.count() > 1 << 14)
    for (Index line = 0; line < x.lines.count(); ++line) {
      const Index label = x.labels.ClassOf(labels[line]);
      for (Index k = 0, i = x.lines.At(line, 0); k < x.lines.length; ++k, i += x.lines.inner) {
        const T probability = std::exp(scores[i] - pairs[2 * line]) * pairs[2 * line + 1];
        out[i] = label == Labels::kNone ? 0 : factor * (k == label ? probability - 1 : probability);
      }
    }
  });
}

}  // namespace caffe::ops::host
