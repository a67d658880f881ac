#include "caffe/graph/ops/row_norm.hpp"

#include <memory>

#include "caffe/graph/values.hpp"
#include "caffe/ops/norm/row_norm.hpp"

namespace caffe::graph {
namespace {

Tensor OptionalReals(const Context& ctx, const Operands& operands, int input) {
  return input < operands.num_inputs() ? operands.Read(input, RowMajor(ctx.real_type())) : Tensor();
}

/// From dy, x, the statistics and any factors: dx, and the terms of the factors' gradient.
class RowNormGradientOp final : public Op {
 public:
  explicit RowNormGradientOp(bool centres) : centres_(centres) {}

  std::string name() const override { return "row norm gradient"; }

  void Run(Context& ctx, Operands& operands) const override {
    const Format format = RowMajor(operands.format(1).type);
    const Tensor dy = operands.Read(0, format);
    const ops::RowNorm norm{centres_, operands.Read(1, format), OptionalReals(ctx, operands, 3),
                            operands.Take(2)};
    const Tensor dx = ctx.AllocateLike(dy);
    ops::NormalizeRowsGradient(ctx, norm, dy, dx,
                               operands.wants(1) ? operands.Allocate(1, format) : Tensor());
    operands.Set(0, dx);
  }

 private:
  bool centres_;
};

/// Its second result is the statistics.
class RowNormOp final : public Op {
 public:
  RowNormOp(double epsilon, bool centres) : epsilon_(epsilon), centres_(centres) {}

  std::string name() const override { return "row norm"; }

  void Run(Context& ctx, Operands& operands) const override {
    const Format format = RowMajor(operands.format(0).type);
    const ops::RowNorm norm{centres_, operands.Read(0, format), OptionalReals(ctx, operands, 1),
                            ctx.Allocate({operands.shape(0)[0], 2}, ctx.real_type())};
    const Tensor offsets = OptionalReals(ctx, operands, 2);
    ops::NormalizeRows(ctx, norm, epsilon_, offsets, operands.Allocate(0, format));
    operands.Set(1, norm.statistics);
  }

  Values Gradient(const GradientCall& call) const override {
    const Value dy = call.gradients[0];
    Values inputs = {dy, call.inputs[0], call.results[1]};
    if (call.inputs.size() > 1) inputs.push_back(call.inputs[1]);
    const Values parts = dy.graph().Call(std::make_shared<RowNormGradientOp>(centres_), inputs,
                                         {dy.shape(), dy.shape()});
    return {parts[0], Sum(parts[1], {1, 2}), Sum(dy, {1, 2})};
  }

 private:
  double epsilon_;
  bool centres_;
};

}  // namespace

Value NormalizeRows(Value x, const Values& affine, double epsilon, bool centres) {
  const Shape shape = x.shape();
  Values inputs = {x};
  for (const Value& value : affine) inputs.push_back(Reshape(value, {shape[1]}));
  return x.graph().Call(std::make_shared<RowNormOp>(epsilon, centres), inputs,
                        {shape, {shape[0], 2}})[0];
}

}  // namespace caffe::graph
