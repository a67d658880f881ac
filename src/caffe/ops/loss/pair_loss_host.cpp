#include <algorithm>
#include <cmath>

#include "caffe/ops/elementwise/optional_operand.hpp"
#include "caffe/ops/loss/pair_loss.hpp"

namespace caffe::ops::host {
namespace {

/// The sum of (a - b)^2 over elements [first, first + count).
template <typename T>
double SquaredDistance(const TensorPair& x, Index first, Index count) {
  const auto a = x.a.host<const T>();
  const auto b = x.b.host<const T>();
  double sum = 0;
  for (Index i = first; i < first + count; ++i) sum += (a[i] - b[i]) * (a[i] - b[i]);
  return sum;
}

/// The gradients of `scale` times that sum.
template <typename T>
void SquaredDistanceGradient(const TensorPair& x, Index first, Index count, double scale,
                             const TensorPair& dx) {
  const auto a = x.a.host<const T>();
  const auto b = x.b.host<const T>();
  const auto da = dx.a.host<T>();
  const auto db = dx.b.host<T>();
  for (Index i = first; i < first + count; ++i) {
    const auto slope = static_cast<T>(2 * scale * (a[i] - b[i]));
    if (dx.a) da[i] = slope;
    if (dx.b) db[i] = -slope;
  }
}

/// Calls `visit` with each term's position, its value and its derivative with respect to a.
template <typename T, typename Visit>
void ForEachSmoothL1Term(const SmoothL1Terms& terms, const Visit& visit) {
  const auto a = terms.x.a.host<const T>();
  const auto b = terms.x.b.host<const T>();
  const OptionalOperand<T> inside(terms.inside, 1);
  const OptionalOperand<T> outside(terms.outside, 1);
  for (Index i = 0; i < std::ssize(a); ++i) {
    const double before = inside[i];
    const double after = outside[i];
    const double d = before * (a[i] - b[i]);
    const double slope = std::clamp(d / terms.knee, -1.0, 1.0);
    visit(i, after * slope * (d - slope * terms.knee / 2), after * slope * before);
  }
}

struct ContrastTerm {
  double value;
  double slope;  ///< With respect to the squared distance.
};

template <typename T>
ContrastTerm ContrastOf(const ContrastedPairs& pairs, Index row) {
  const double squared = pairs.squared_distances.host<const T>()[row];
  if (std::trunc(pairs.similar.host<const T>()[row]) != 0) return {squared, 1};
  if (pairs.legacy) {
    return {std::max(pairs.margin - squared, 0.0), squared < pairs.margin ? -1.0 : 0.0};
  }
  const double distance = std::sqrt(squared);
  const double shortfall = std::max(pairs.margin - distance, 0.0);
  return {shortfall * shortfall, -shortfall / (distance + ContrastedPairs::kEpsilon)};
}

}  // namespace

void SquaredLoss(const TensorPair& x, const Mean& loss) {
  WithRealType(x.a.type(), [&]<typename T>(T) {
    loss.Store<T>(SquaredDistance<T>(x, 0, x.a.count()), x.a.count());
  });
}

void SquaredLossGradient(const TensorPair& x, const TermWeight& weight, const TensorPair& dx) {
  WithRealType(x.a.type(), [&]<typename T>(T) {
    SquaredDistanceGradient<T>(x, 0, x.a.count(), weight.OnHost(), dx);
  });
}

void SigmoidLoss(const Tensor& x, const Labels& targets, const Mean& loss) {
  WithRealType(x.type(), [&]<typename T>(T) {
    const auto in = x.host<const T>();
    const auto target = targets.values.host<const T>();
    double sum = 0;
    Index valid = 0;
    for (Index i = 0; i < x.count(); ++i) {
      if (targets.Ignores(target[i])) continue;
      sum += std::log1p(std::exp(-std::abs(in[i]))) + in[i] * ((in[i] > 0 ? 1 : 0) - target[i]);
      ++valid;
    }
    loss.Store<T>(sum, valid);
  });
}

void SigmoidLossGradient(const Tensor& x, const Labels& targets, const TermWeight& weight,
                         const Tensor& dx) {
  WithRealType(x.type(), [&]<typename T>(T) {
    const auto in = x.host<const T>();
    const auto target = targets.values.host<const T>();
    const auto out = dx.host<T>();
    const auto scale = static_cast<T>(weight.OnHost());
    for (Index i = 0; i < x.count(); ++i) {
      out[i] = targets.Ignores(target[i]) ? 0 : scale * (1 / (1 + std::exp(-in[i])) - target[i]);
    }
  });
}

void SmoothL1Loss(const SmoothL1Terms& terms, const Mean& loss) {
  WithRealType(terms.x.a.type(), [&]<typename T>(T) {
    double sum = 0;
    ForEachSmoothL1Term<T>(terms, [&](Index, double value, double) { sum += value; });
    loss.Store<T>(sum, terms.x.a.count());
  });
}

void SmoothL1LossGradient(const SmoothL1Terms& terms, const TermWeight& weight,
                          const TensorPair& dx) {
  const double scale = weight.OnHost();
  WithRealType(terms.x.a.type(), [&]<typename T>(T) {
    const auto da = dx.a.host<T>();
    const auto db = dx.b.host<T>();
    ForEachSmoothL1Term<T>(terms, [&](Index i, double, double slope) {
      if (dx.a) da[i] = static_cast<T>(scale * slope);
      if (dx.b) db[i] = static_cast<T>(-scale * slope);
    });
  });
}

void ContrastiveLoss(const ContrastedPairs& pairs, const Mean& loss) {
  WithRealType(pairs.x.a.type(), [&]<typename T>(T) {
    const Index length = pairs.rows.length;
    double sum = 0;
    for (Index row = 0; row < pairs.rows.count(); ++row) {
      pairs.squared_distances.host<T>()[row] =
          static_cast<T>(SquaredDistance<T>(pairs.x, row * length, length));
      sum += ContrastOf<T>(pairs, row).value;
    }
    loss.Store<T>(sum, pairs.rows.count());
  });
}

void ContrastiveLossGradient(const ContrastedPairs& pairs, const TermWeight& weight,
                             const TensorPair& dx) {
  WithRealType(pairs.x.a.type(), [&]<typename T>(T) {
    const Index length = pairs.rows.length;
    for (Index row = 0; row < pairs.rows.count(); ++row) {
      const double scale = weight.OnHost() * ContrastOf<T>(pairs, row).slope;
      SquaredDistanceGradient<T>(pairs.x, row * length, length, scale, dx);
    }
  });
}

}  // namespace caffe::ops::host
