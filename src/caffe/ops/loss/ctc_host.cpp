#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>

#include "caffe/ops/loss/ctc.hpp"

namespace caffe::ops::host {
namespace {

/// One sample's part of a problem and of its paths.
template <typename T>
class CtcSample {
 public:
  static constexpr T kNever = -std::numeric_limits<T>::infinity();

  CtcSample(const CtcProblem& problem, const CtcPaths& paths, Index sample)
      : problem_(problem),
        sample_(sample),
        scores_(problem.scores.host<const T>()),
        normalizers_(problem.normalizers.host<const T>()),
        spelling_(paths.spellings.Slice(sample, 1).host<std::int32_t>()),
        sums_(paths.sums.host<T>()) {}

  void Spell(const Fault& fault) const {
    const Labels& labels = problem_.labels;
    std::int32_t length = 0;
    for (const T given : labels.values.Slice(sample_, 1).host<const T>()) {
      const Index label = labels.CheckedClassOf(given, fault);
      if (label == Labels::kNone || label == problem_.blank) continue;
      spelling_[++length] = static_cast<std::int32_t>(label);
    }
    spelling_[0] = length;
  }

  /// The second sweep runs through both time and the states in reverse.
  void SumPaths(Index sweep) const {
    const Index back = sweep == 0 ? -1 : 1;
    for (Index step = 0; step < problem_.steps(); ++step) {
      const Index t = sweep == 0 ? step : problem_.steps() - 1 - step;
      for (Index reached = 0; reached < states(); ++reached) {
        const Index state = sweep == 0 ? reached : states() - 1 - reached;
        const T start = reached < 2 ? 0 : kNever;
        const T sum =
            step == 0 ? start : SumOfWaysTo(state, reached, back, SumsAt(sweep, t + back));
        SumsAt(sweep, t)[state] = sum + LogProbability(t, ClassOf(state));
      }
    }
  }

  T Total() const {
    const T* const ends = SumsAt(0, problem_.steps() - 1);
    return states() > 1 ? LogSum(ends[states() - 1], ends[states() - 2]) : ends[0];
  }

  void Differentiate(T total, T weight, std::span<T> dx) const {
    const Index classes = problem_.labels.classes;
    const T factor = total == kNever ? 0 : weight;
    for (Index t = 0; t < problem_.steps(); ++t) {
      const Index row = RowAt(t);
      for (Index i = row * classes; i < (row + 1) * classes; ++i) {
        dx[i] = factor * std::exp(scores_[i] - normalizers_[2 * row]) * normalizers_[2 * row + 1];
      }
      for (Index state = 0; total != kNever && state < states(); ++state) {
        const Index k = ClassOf(state);
        const T through = SumsAt(0, t)[state] + SumsAt(1, t)[state];
        if (through == kNever) continue;
        dx[row * classes + k] -= factor * std::exp(through - LogProbability(t, k) - total);
      }
    }
  }

 private:
  /// log(exp(a) + exp(b)). A NaN stays.
  static T LogSum(T a, T b) {
    return a == kNever ? b : std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
  }

  /// A path stays, moves on by a state, or skips the blank between two labels that differ.
  T SumOfWaysTo(Index state, Index reached, Index back, const T* before) const {
    if (reached == 0) return before[state];
    const T sum = LogSum(before[state], before[state + back]);
    const bool skips = reached > 1 && ClassOf(state) != ClassOf(state + 2 * back);
    return skips ? LogSum(sum, before[state + 2 * back]) : sum;
  }

  Index states() const { return 2 * Index{spelling_[0]} + 1; }
  Index ClassOf(Index state) const {
    return state % 2 == 0 ? problem_.blank : spelling_[1 + state / 2];
  }
  Index RowAt(Index t) const { return t * problem_.samples() + sample_; }

  T LogProbability(Index t, Index k) const {
    const Index row = RowAt(t);
    return scores_[row * problem_.labels.classes + k] - normalizers_[2 * row] +
           std::log(normalizers_[2 * row + 1]);
  }

  T* SumsAt(Index sweep, Index t) const {
    return &sums_[((sweep * problem_.samples() + sample_) * problem_.steps() + t) *
                  problem_.states()];
  }

  const CtcProblem& problem_;
  Index sample_;
  std::span<const T> scores_;
  std::span<const T> normalizers_;
  std::span<std::int32_t> spelling_;
  std::span<T> sums_;
};

}  // namespace

void CtcLoss(const CtcProblem& problem, const Fault& fault, const CtcPaths& paths,
             const Mean& loss) {
  WithRealType(problem.scores.type(), [&]<typename T>(T) {
    const auto totals = paths.totals.host<T>();
    for (Index n = 0; n < problem.samples(); ++n) CtcSample<T>(problem, paths, n).Spell(fault);
#pragma omp parallel for if (paths.sums.count() > 1 << 12)
    for (Index n = 0; n < problem.samples(); ++n) {
      const CtcSample<T> sample(problem, paths, n);
      for (Index sweep = 0; sweep < paths.sums.shape()[0]; ++sweep) sample.SumPaths(sweep);
      totals[n] = sample.Total();
    }
    double sum = 0;
    for (const T total : totals) sum -= total == CtcSample<T>::kNever ? 0 : total;
    loss.Store<T>(sum, problem.samples());
  });
}

void CtcLossGradient(const CtcProblem& problem, const CtcPaths& paths, const Tensor& weight,
                     const Tensor& dx) {
  WithRealType(dx.type(), [&]<typename T>(T) {
    const auto totals = paths.totals.host<const T>();
    const T factor = weight.host<const T>()[0];
    const auto out = dx.host<T>();
#pragma omp parallel for if (dx.count() > 1 << 14)
    for (Index n = 0; n < problem.samples(); ++n) {
      CtcSample<T>(problem, paths, n).Differentiate(totals[n], factor, out);
    }
  });
}

}  // namespace caffe::ops::host
