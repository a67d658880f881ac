#include "caffe/ops/reduce/fold.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <vector>

#include "caffe/core/parallel.hpp"

namespace caffe::ops {
namespace {

constexpr std::string_view kFoldFile = "ops/reduce/fold.cl";
constexpr Kernel<Fibers, Index, Real, In, Out> kFoldFibers{kFoldFile, "fold_fibers"};
constexpr Kernel<Fibers, Index, Index, In, Out> kSumRunning{kFoldFile, "sum_running"};

double StartOf(Fold fold) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr double kStarts[] = {0, 1, -kInfinity, kInfinity};
  return kStarts[static_cast<int>(fold)];
}

template <typename T, typename Combine>
void FoldWith(const Combine& combine, double start, const Fibers& fibers, const T* x, T* y) {
  ForEachRange(fibers.outer, fibers.length * fibers.inner, [&](IndexRange range) {
    std::vector<double> totals(fibers.inner);
    for (Index outer = range.first; outer < range.last; ++outer) {
      std::ranges::fill(totals, start);
      for (Index k = 0; k < fibers.length; ++k) {
        const T* const values = x + (outer * fibers.length + k) * fibers.inner;
        for (Index i = 0; i < fibers.inner; ++i) totals[i] = combine(totals[i], values[i]);
      }
      std::ranges::copy(totals, y + outer * fibers.inner);
    }
  });
}

template <typename T>
void FoldOnHost(Fold fold, const Fibers& fibers, const T* x, T* y) {
  const auto with = [&](const auto& combine) { FoldWith(combine, StartOf(fold), fibers, x, y); };
  switch (fold) {
    case Fold::kSum:
      return with(std::plus<double>());
    case Fold::kProduct:
      return with(std::multiplies<double>());
    case Fold::kMax:
      return with([](double a, double b) { return a < b || std::isnan(b) ? b : a; });
    case Fold::kMin:
      return with([](double a, double b) { return a > b || std::isnan(b) ? b : a; });
  }
}

template <typename T>
void SumRunningOnHost(const RunningSum& sum, const T* x, T* y) {
  const Fibers& fibers = sum.fibers;
  for (Index fiber = 0; fiber < fibers.count(); ++fiber) {
    double total = 0;
    for (Index k = 0; k < fibers.length; ++k) {
      const Index at = fibers.At(fiber, sum.is_reversed ? fibers.length - 1 - k : k);
      y[at] = static_cast<T>(sum.is_exclusive ? total : total + x[at]);
      total += x[at];
    }
  }
}

}  // namespace

void FoldFibers(Context& ctx, Fold fold, const Fibers& fibers, const Tensor& x, const Tensor& y) {
  if (ctx.on_host()) {
    return WithRealType(y.type(), [&]<typename T>(T) {
      FoldOnHost(fold, fibers, x.host<const T>().data(), y.host<T>().data());
    });
  }
  const Teams teams(ctx, fibers, x.type());
  ctx.Launch(kFoldFibers, teams.specialization, teams.grid, fibers, static_cast<Index>(fold),
             StartOf(fold), x, y);
}

void SumRunning(Context& ctx, const RunningSum& sum, const Tensor& x, const Tensor& y) {
  if (ctx.on_host()) {
    return WithRealType(y.type(), [&]<typename T>(T) {
      SumRunningOnHost(sum, x.host<const T>().data(), y.host<T>().data());
    });
  }
  ctx.Launch(kSumRunning, Specialization(x.type()).Define("TEAM", 1),
             Grid::Items(sum.fibers.count()), sum.fibers, sum.is_exclusive ? 1 : 0,
             sum.is_reversed ? 1 : 0, x, y);
}

}  // namespace caffe::ops
