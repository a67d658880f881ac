#include "caffe/graph/ops/folds.hpp"

#include <algorithm>
#include <memory>

#include "caffe/base/error.hpp"
#include "caffe/graph/ops/broadcasting.hpp"
#include "caffe/graph/ops/take.hpp"
#include "caffe/graph/values.hpp"
#include "caffe/ops/reduce/reduce.hpp"

namespace caffe::graph {
namespace {

using ops::Fold;

Value FoldSpan(Fold fold, Value x, AxisSpan span);

class FoldOp final : public Op {
 public:
  FoldOp(Fold fold, AxisSpan span) : fold_(fold), span_(span) {}

  std::string name() const override { return "fold"; }

  void Run(Context& ctx, Operands& operands) const override {
    const Shape& shape = operands.shape(0);
    Format format = operands.format(0);
    if (span_ != AxisSpan{1, 2}) format.layout = Layout::kRowMajor;
    const Tensor x = operands.Read(0, format);
    ops::Lines lines{shape.count(0, span_.first), shape.count(span_.first, span_.last),
                     shape.count(span_.last)};
    if (x.layout() == Layout::kChannelsLast) lines = {lines.count(), lines.length, 1};
    ops::FoldLines(ctx, fold_, lines, x, operands.Allocate(0, RowMajor(ctx.real_type())));
  }

  Values Gradient(const GradientCall& call) const override {
    const Value x = call.inputs[0];
    const auto spread = [&](Value small) { return Expand(small, x.shape()); };
    const auto count = [&](Value condition) { return FoldSpan(Fold::kSum, condition, span_); };
    const Value dy = call.gradients[0];
    if (fold_ == Fold::kSum) return {spread(dy)};
    if (fold_ != Fold::kProduct) {
      const Value is_extreme = Equal(x, spread(call.results[0]));
      return {Select(is_extreme, spread(dy / count(is_extreme)), 0)};
    }
    // The product of the other elements, which is 0 if any of those is.
    const Value is_zero = Equal(x, 0);
    const Value nonzero = Select(is_zero, 1, x);
    const Value others = spread(dy * FoldSpan(fold_, nonzero, span_)) / nonzero;
    return {Select(Equal(spread(count(is_zero)), is_zero), others, 0)};
  }

 private:
  Fold fold_;
  AxisSpan span_;
};

Shape Collapsed(Shape shape, AxisSpan span) {
  for (int axis = span.first; axis < span.last; ++axis) shape[axis] = 1;
  return shape;
}

Value FoldSpan(Fold fold, Value x, AxisSpan span) {
  const Shape shape = x.shape();
  const Shape result = Collapsed(shape, span);
  if (result == shape) return x;
  // A sum over the pixels of images fuses with what comes before it.
  if (fold == Fold::kSum && shape.rank() > 3 && span == AxisSpan{2, shape.rank()}) {
    return Reshape(Sum(x, {0, 2}), result);
  }
  return x.graph().Call(std::make_shared<FoldOp>(fold, span), {x}, {result})[0];
}

class RunningSumOp final : public Op {
 public:
  RunningSumOp(int axis, const ops::RunningSum& sum) : axis_(axis), sum_(sum) {}

  std::string name() const override { return "running sum"; }

  void Run(Context& ctx, Operands& operands) const override {
    const Tensor x = operands.Read(0, RowMajor(operands.format(0).type));
    ops::SumRunning(ctx, sum_, x, operands.Allocate(0, RowMajor(ctx.real_type())));
  }

  Values Gradient(const GradientCall& call) const override {
    return {SumRunning(call.gradients[0], axis_, sum_.is_exclusive, !sum_.is_reversed)};
  }

 private:
  int axis_;
  ops::RunningSum sum_;
};

class RankingOp final : public Op {
 public:
  explicit RankingOp(const ops::Selection& selection) : selection_(selection) {}

  std::string name() const override { return "ranking"; }

  void Run(Context& ctx, Operands& operands) const override {
    const Format reals = RowMajor(ctx.real_type());
    const Tensor x = operands.Read(0, reals);
    ops::SelectLargest(ctx, selection_, x, operands.Allocate(0, reals));
  }

 private:
  ops::Selection selection_;
};

}  // namespace

Value FoldAxes(Fold fold, Value x, const std::vector<bool>& axes) {
  for (int last = static_cast<int>(axes.size()), first = 0; last > 0; last = first - 1) {
    for (first = last; first > 0 && axes[first - 1];) --first;
    x = FoldSpan(fold, x, {first, last});
  }
  return x;
}

Value SumRunning(Value x, int axis, bool is_exclusive, bool is_reversed) {
  const ops::RunningSum sum{ops::Lines::Along(x.shape(), axis), is_exclusive, is_reversed};
  return x.graph().Call(std::make_shared<RunningSumOp>(axis, sum), {x}, {x.shape()})[0];
}

Value PositionsOfLargest(Value x, int axis, Index count, bool prefers_first) {
  Shape shape = x.shape();
  if (count < 0 || count > shape[axis]) {
    throw ConfigError("cannot choose {} of the {} entries of axis {}", count, shape[axis], axis);
  }
  RequireIndexable(shape[axis]);
  const ops::Selection selection{
      .lines = ops::Lines::Along(shape, axis), .k = count, .prefers_first = prefers_first};
  shape[axis] = count;
  return x.graph().Call(std::make_shared<RankingOp>(selection), {x}, {shape})[0];
}

}  // namespace caffe::graph
