#include "caffe/graph/ops/resample.hpp"

#include <memory>
#include <utility>

#include "caffe/graph/ops/table.hpp"

namespace caffe::graph {
namespace {

/// The axes `span`, which are one or two. With one, `rows` is the identity of a single entry.
Value ResampleSpan(Value x, AxisSpan span, ops::AxisTaps rows, ops::AxisTaps columns);

class ResampleOp final : public Op {
 public:
  ResampleOp(AxisSpan span, ops::AxisTaps rows, ops::AxisTaps columns)
      : span_(span), rows_(std::move(rows)), columns_(std::move(columns)) {}

  std::string name() const override { return "resample"; }

  void Run(Context& ctx, Operands& operands) const override {
    Format format = operands.format(0);
    if (span_.first < 2) format.layout = Layout::kRowMajor;
    const Tensor x = operands.Read(0, format);
    const Tensor y = operands.Allocate(0, x.format());
    if (y.count() == 0) return;
    const Shape& shape = x.shape();
    const Index channels = x.layout() == Layout::kChannelsLast ? shape[1] : 1;
    const Index outer = shape.count(0, span_.first) / channels;
    const Index inner = shape.count(span_.last) * channels;
    ops::ApplyTaps(
        ctx, operands.Take(1), operands.Take(2),
        x.Reshaped({outer, rows_.inputs, columns_.inputs, inner}),
        y.Reshaped({outer, std::ssize(rows_.outputs), std::ssize(columns_.outputs), inner}));
  }

  Values Gradient(const GradientCall& call) const override {
    return {
        ResampleSpan(call.gradients[0], span_, rows_.Transposed(), columns_.Transposed()), {}, {}};
  }

 private:
  AxisSpan span_;
  ops::AxisTaps rows_;
  ops::AxisTaps columns_;
};

Value ResampleSpan(Value x, AxisSpan span, ops::AxisTaps rows, ops::AxisTaps columns) {
  Shape shape = x.shape();
  shape[span.first] = std::ssize(rows.outputs);
  shape[span.last - 1] = std::ssize(columns.outputs);
  const Values inputs = {x, Table(x.graph(), rows.Table()), Table(x.graph(), columns.Table())};
  return x.graph().Call(std::make_shared<ResampleOp>(span, std::move(rows), std::move(columns)),
                        inputs, {shape})[0];
}

}  // namespace

Value Resample(Value x, const std::map<int, ops::AxisTaps>& taps_of_axes) {
  for (auto next = taps_of_axes.rbegin(); next != taps_of_axes.rend();) {
    const auto& [axis, columns] = *next++;
    if (next != taps_of_axes.rend() && next->first == axis - 1) {
      x = ResampleSpan(x, {axis - 1, axis + 1}, next++->second, columns);
    } else {
      x = ResampleSpan(x, {axis, axis + 1}, {1, {{{0, 1}}}}, columns);
    }
  }
  return x;
}

}  // namespace caffe::graph
