#include <algorithm>
#include <vector>

#include "caffe/ops/loss/overlap.hpp"

namespace caffe::ops::host {

void DiceLoss(const Classified& p, const Fault& fault, double smooth, const Mean& loss,
              const Tensor& slopes) {
  WithRealType(p.scores.type(), [&]<typename T>(T) {
    const auto probabilities = p.scores.host<const T>();
    const auto labels = p.labels.values.host<const T>();
    std::vector<double> shared(p.lines.length, smooth);
    std::vector<double> total(p.lines.length, smooth);
    for (Index line = 0; line < p.lines.count(); ++line) {
      const Index label = p.labels.CheckedClassOf(labels[line], fault);
      if (label == Labels::kNone) continue;
      for (Index k = 0; k < p.lines.length; ++k) total[k] += probabilities[p.lines.At(line, k)];
      total[label] += 1;
      shared[label] += 2 * probabilities[p.lines.At(line, label)];
    }
    double sum = 0;
    for (Index k = 0; k < p.lines.length; ++k) {
      sum += 1 - shared[k] / total[k];
      slopes.host<T>()[2 * k] = static_cast<T>(shared[k] / total[k] / total[k]);
      slopes.host<T>()[2 * k + 1] = static_cast<T>(-2 / total[k]);
    }
    loss.Store<T>(sum, p.lines.length);
  });
}

void DiceLossGradient(const Classified& p, const Tensor& slopes, const TermWeight& weight,
                      const Tensor& dp) {
  WithRealType(dp.type(), [&]<typename T>(T) {
    const auto factor = static_cast<T>(weight.OnHost());
    const auto labels = p.labels.values.host<const T>();
    const auto pairs = slopes.host<const T>();
    const auto out = dp.host<T>();
    for (Index line = 0; line < p.lines.count(); ++line) {
      const Index label = p.labels.ClassOf(labels[line]);
      for (Index k = 0; k < p.lines.length; ++k) {
        const T slope = pairs[2 * k] + (k == label ? pairs[2 * k + 1] : 0);
        out[p.lines.At(line, k)] = label == Labels::kNone ? 0 : factor * slope;
      }
    }
  });
}

void CountConfusion(const Classified& x, const Fault& fault, const Tensor& counts) {
  WithRealType(counts.type(), [&]<typename T>(T) {
    const auto scores = x.scores.host<const T>();
    const auto labels = x.labels.values.host<const T>();
    std::vector<Index> whole(counts.count());
    for (Index line = 0; line < x.lines.count(); ++line) {
      const Index label = x.labels.CheckedClassOf(labels[line], fault);
      if (label == Labels::kNone) continue;
      Index best = 0;
      for (Index k = 1; k < x.lines.length; ++k) {
        if (scores[x.lines.At(line, k)] > scores[x.lines.At(line, best)]) best = k;
      }
      ++whole[label * x.lines.length + best];
    }
    std::ranges::transform(whole, counts.host<T>().begin(),
                           [](Index count) { return static_cast<T>(count); });
  });
}

void IntersectionOverUnion(Index classes, const Tensor& counts, const Mean& mean,
                           const Tensor& by_class) {
  WithRealType(counts.type(), [&]<typename T>(T) {
    const auto matrix = counts.host<const T>();
    double sum = 0;
    Index present = 0;
    for (Index k = 0; k < classes; ++k) {
      const double both = matrix[k * classes + k];
      double either = -both;
      for (Index j = 0; j < classes; ++j)
        either += double{matrix[k * classes + j]} + matrix[j * classes + k];
      const double ratio = either > 0 ? both / either : 0;
      by_class.host<T>()[k] = static_cast<T>(ratio);
      sum += ratio;
      present += either > 0 ? 1 : 0;
    }
    mean.Store<T>(sum, present);
  });
}

}  // namespace caffe::ops::host
