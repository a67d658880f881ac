#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "caffe/ops/loss/class_loss.hpp"

namespace caffe::ops::host {
namespace {

/// The scores of one labelled line.
template <typename T>
struct LabelledScores {
  const T* first;
  Index stride;
  Index classes;
  Index label;

  double operator[](Index k) const { return first[k * stride]; }
};

template <typename T>
LabelledScores<T> ScoresOfLine(const Classified& input, Index line, Index label) {
  const Lines& lines = input.lines;
  return {&input.scores.host<const T>()[lines.At(line, 0)], lines.inner, lines.length, label};
}

/// Stores the mean of `term(scores)` over the lines whose label is not ignored.
template <typename Term>
void MeanOverLabels(const Classified& input, const Fault& fault, const Mean& mean, Term term) {
  WithRealType(input.scores.type(), [&]<typename T>(T) {
    const auto labels = input.labels.values.host<const T>();
    double sum = 0;
    Index valid = 0;
    for (Index line = 0; line < input.lines.count(); ++line) {
      const Index label = input.labels.CheckedClassOf(labels[line], fault);
      if (label == Labels::kNone) continue;
      sum += term(ScoresOfLine<T>(input, line, label));
      ++valid;
    }
    mean.Store<T>(sum, valid);
  });
}

/// Sets element k of each line of `gradient` to `slope(scores, k)`, weighted.
template <typename Slope>
void GradientOverLabels(const Classified& input, const TermWeight& weight, const Tensor& gradient,
                        Slope slope) {
  WithRealType(input.scores.type(), [&]<typename T>(T) {
    const auto labels = input.labels.values.host<const T>();
    const auto out = gradient.host<T>();
    const double scale = weight.OnHost();
    std::fill(out.begin(), out.end(), T{0});
    for (Index line = 0; line < input.lines.count(); ++line) {
      const Index label = input.labels.ClassOf(labels[line]);
      if (label == Labels::kNone) continue;
      const auto scores = ScoresOfLine<T>(input, line, label);
      const Index first = input.lines.At(line, 0);
      for (Index k = 0; k < scores.classes; ++k) {
        out[first + k * scores.stride] = static_cast<T>(scale * slope(scores, k));
      }
    }
  });
}

/// The row of `gains` for the label of `scores`.
template <typename T>
std::span<const T> GainsFor(const LabelledScores<T>& scores, const Tensor& gains) {
  return gains.host<const T>().subspan(scores.label * scores.classes, scores.classes);
}

double HingeSign(const auto& scores, Index k) { return k == scores.label ? -1 : 1; }

double HingeMargin(const auto& scores, Index k) {
  return std::max(1 + HingeSign(scores, k) * scores[k], 0.0);
}

}  // namespace

void LogLoss(const Classified& p, const Fault& fault, double floor, const Mean& loss) {
  MeanOverLabels(p, fault, loss, [&](const auto& scores) {
    return -std::log(std::max(scores[scores.label], floor));
  });
}

void LogLossGradient(const Classified& p, double floor, const TermWeight& weight,
                     const Tensor& dp) {
  GradientOverLabels(p, weight, dp, [&](const auto& scores, Index k) {
    return k == scores.label ? -1 / std::max(scores[k], floor) : 0;
  });
}

void InfogainLoss(const Classified& p, const Fault& fault, const Tensor& gains, double floor,
                  const Mean& loss) {
  MeanOverLabels(p, fault, loss, [&](const auto& scores) {
    const auto row = GainsFor(scores, gains);
    double sum = 0;
    for (Index k = 0; k < scores.classes; ++k) sum -= row[k] * std::log(std::max(scores[k], floor));
    return sum;
  });
}

void InfogainLossGradient(const Classified& p, const Tensor& gains, const TermWeight& weight,
                          const Tensor& dx) {
  double row_sum = 0;
  GradientOverLabels(p, weight, dx, [&](const auto& scores, Index k) {
    const auto row = GainsFor(scores, gains);
    if (k == 0) row_sum = std::accumulate(row.begin(), row.end(), 0.0);
    return scores[k] * row_sum - row[k];
  });
}

void HingeLoss(const Classified& x, const Fault& fault, bool squared, const Mean& loss) {
  MeanOverLabels(x, fault, loss, [&](const auto& scores) {
    double sum = 0;
    for (Index k = 0; k < scores.classes; ++k) {
      const double margin = HingeMargin(scores, k);
      sum += squared ? margin * margin : margin;
    }
    return sum;
  });
}

void HingeLossGradient(const Classified& x, bool squared, const TermWeight& weight,
                       const Tensor& dx) {
  GradientOverLabels(x, weight, dx, [&](const auto& scores, Index k) {
    const double margin = HingeMargin(scores, k);
    if (squared) return 2 * margin * HingeSign(scores, k);
    return margin > 0 ? HingeSign(scores, k) : 0;
  });
}

void Accuracy(const Classified& x, const Fault& fault, Index top_k, const Mean& accuracy,
              const Tensor& by_class) {
  std::vector<double> hits(x.lines.length);
  std::vector<double> seen(x.lines.length);
  MeanOverLabels(x, fault, accuracy, [&](const auto& scores) {
    Index beaten = 0;
    for (Index k = 0; k < scores.classes; ++k) beaten += scores[k] < scores[scores.label] ? 1 : 0;
    const double hit = beaten >= scores.classes - top_k ? 1 : 0;
    hits[scores.label] += hit;
    ++seen[scores.label];
    return hit;
  });
  if (!by_class) return;
  WithRealType(by_class.type(), [&]<typename T>(T) {
    std::transform(
        hits.begin(), hits.end(), seen.begin(), by_class.host<T>().begin(),
        [](double right, double all) { return static_cast<T>(right / std::max(all, 1.0)); });
  });
}

}  // namespace caffe::ops::host
