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
constexpr Kernel<Lines, Index, Real, In, Out> kFoldLines{kFoldFile, "fold_lines"};
constexpr Kernel<Lines, Index, Index, In, Out> kSumRunning{kFoldFile, "sum_running"};

double StartOf(Fold fold) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  constexpr double kStarts[] = {0, 1, -kInfinity, kInfinity};
  return kStarts[static_cast<int>(fold)];
}

template <typename T, typename Combine>
void FoldWith(const Combine& combine, double start, const Lines& lines, const T* x, T* y) {
  ForEachRange(lines.outer, lines.length * lines.inner, [&](IndexRange range) {
    std::vector<double> totals(lines.inner);
    for (Index outer = range.first; outer < range.last; ++outer) {
      std::ranges::fill(totals, start);
      for (Index k = 0; k < lines.length; ++k) {
        const T* const values = x + (outer * lines.length + k) * lines.inner;
        for (Index i = 0; i < lines.inner; ++i) totals[i] = combine(totals[i], values[i]);
      }
      std::ranges::copy(totals, y + outer * lines.inner);
    }
  });
}

template <typename T>
void FoldOnHost(Fold fold, const Lines& lines, const T* x, T* y) {
  const auto with = [&](const auto& combine) { FoldWith(combine, StartOf(fold), lines, x, y); };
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
  const Lines& lines = sum.lines;
  for (Index line = 0; line < lines.count(); ++line) {
    double total = 0;
    for (Index k = 0; k < lines.length; ++k) {
      const Index at = lines.At(line, sum.is_reversed ? lines.length - 1 - k : k);
      y[at] = static_cast<T>(sum.is_exclusive ? total : total + x[at]);
      total += x[at];
    }
  }
}

}  // namespace

void FoldLines(Context& ctx, Fold fold, const Lines& lines, const Tensor& x, const Tensor& y) {
  if (ctx.on_host()) {
    return WithRealType(y.type(), [&]<typename T>(T) {
      FoldOnHost(fold, lines, x.host<const T>().data(), y.host<T>().data());
    });
  }
  const Teams teams(ctx, lines, x.type());
  ctx.Launch(kFoldLines, teams.specialization, teams.grid, lines, static_cast<Index>(fold),
             StartOf(fold), x, y);
}

void SumRunning(Context& ctx, const RunningSum& sum, const Tensor& x, const Tensor& y) {
  if (ctx.on_host()) {
    return WithRealType(y.type(), [&]<typename T>(T) {
      SumRunningOnHost(sum, x.host<const T>().data(), y.host<T>().data());
    });
  }
  ctx.Launch(kSumRunning, Specialization(x.type()).Define("TEAM", 1),
             Grid::Items(sum.lines.count()), sum.lines, sum.is_exclusive ? 1 : 0,
             sum.is_reversed ? 1 : 0, x, y);
}

}  // namespace caffe::ops
