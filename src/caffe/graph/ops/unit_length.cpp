#include "caffe/graph/ops/unit_length.hpp"

#include <memory>

#include "caffe/ops/norm/unit_length.hpp"

namespace caffe::graph {
namespace {

ops::Lines LinesToNormalize(const Tensor& x, bool over_samples) {
  const Shape& shape = x.shape();
  if (over_samples) return ops::Lines::Rows(shape);
  if (x.layout() == Layout::kRowMajor) return ops::Lines::Along(shape, 1);
  return {shape[0] * shape.count(2), shape[1], 1};
}

/// From the gradient of the result, the result, and the factors.
class UnitLengthGradientOp final : public Op {
 public:
  explicit UnitLengthGradientOp(bool over_samples) : over_samples_(over_samples) {}

  std::string name() const override { return "unit length gradient"; }

  void Run(Context& ctx, Operands& operands) const override {
    const Format format = ChannelsLast(operands.format(1).type);
    const Tensor dy = operands.Read(0, format);
    const Tensor y = operands.Read(1, format);
    ops::UnitLengthGradient(ctx, LinesToNormalize(y, over_samples_), y, operands.Take(2), dy,
                            operands.Allocate(0, format));
  }

 private:
  bool over_samples_;
};

/// Its second result is the factor of each line.
class UnitLengthOp final : public Op {
 public:
  UnitLengthOp(bool over_samples, double epsilon)
      : over_samples_(over_samples), epsilon_(epsilon) {}

  std::string name() const override { return "unit length"; }

  void Run(Context& ctx, Operands& operands) const override {
    const Format format = ChannelsLast(operands.format(0).type);
    const Tensor x = operands.Read(0, format);
    const ops::Lines lines = LinesToNormalize(x, over_samples_);
    const Tensor factors = ctx.Allocate({lines.count()}, ctx.real_type());
    ops::ScaleToUnitLength(ctx, lines, epsilon_, x, operands.Allocate(0, format), factors);
    operands.Set(1, factors);
  }

  Values Gradient(const GradientCall& call) const override {
    const Value dy = call.gradients[0];
    return dy.graph().Call(std::make_shared<UnitLengthGradientOp>(over_samples_),
                           {dy, call.results[0], call.results[1]}, {dy.shape()});
  }

 private:
  bool over_samples_;
  double epsilon_;
};

}  // namespace

Value UnitLength(Value x, bool over_samples, double epsilon) {
  const Shape shape = x.shape();
  const Shape factors{shape[0] * (over_samples ? 1 : shape.count(2))};
  return x.graph().Call(std::make_shared<UnitLengthOp>(over_samples, epsilon), {x},
                        {shape, factors})[0];
}

}  // namespace caffe::graph
