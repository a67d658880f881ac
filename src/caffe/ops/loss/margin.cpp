#include "caffe/ops/loss/margin.hpp"

#include <algorithm>

namespace caffe::ops {
namespace {

constexpr Kernel<Index, Divisor, In, Labels, Fault, Real, Out> kAddToLabelledScores{
    "ops/loss/margin.cl", "add_to_labelled_scores"};

}  // namespace

void AddToLabelledScores(Context& ctx, const Classified& x, double bias, const Tensor& y) {
  if (y.count() == 0) return;
  const Fault fault = x.labels.OutOfRange(ctx);
  if (!ctx.on_host()) {
    return ctx.Launch(kAddToLabelledScores, Specialization(y.type()), Grid::Items(y.count()),
                      y.count(), x.lines.length, x.scores, x.labels, fault, bias, y);
  }
  WithRealType(y.type(), [&]<typename T>(T) {
    const auto scores = x.scores.host<const T>();
    const auto labels = x.labels.values.host<const T>();
    const auto out = y.host<T>();
    if (out.data() != scores.data()) std::ranges::copy(scores, out.begin());
    for (Index row = 0; row < x.lines.count(); ++row) {
      T& score = out[x.lines.At(row, x.labels.CheckedClassOf(labels[row], fault))];
      if (score > static_cast<T>(-bias)) score += static_cast<T>(bias);
    }
  });
}

}  // namespace caffe::ops
