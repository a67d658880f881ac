#include "caffe/graph/ops/row_norm.hpp"

#include <memory>

#include "caffe/graph/values.hpp"
#include "caffe/ops/norm/row_norm.hpp"

namespace caffe::graph {
namespace {

Tensor OptionalReals(const Context& ctx, const Operands& operands, int input) {
  return input < operands.num_inputs() ? operands.Read(input, RowMajor(ctx.real_type())) : Tensor();
}

/// From dy, x, the statistics, any factors and any residual: dx, and the ops::RowNormSums.
class RowNormGradientOp final : public Op {
 public:
  RowNormGradientOp(bool centres, bool scales) : centres_(centres), scales_(scales) {}

  std::shared_ptr<const Op> WithResidual() const {
    auto op = std::make_shared<RowNormGradientOp>(*this);
    op->adds_ = true;
    return op;
  }

  std::string name() const override {
    return adds_ ? "row norm gradient + residual" : "row norm gradient";
  }

  void Run(Context& ctx, Operands& operands) const override {
    const Format format = RowMajor(operands.format(1).type);
    const ops::RowNorm norm{centres_, operands.Read(1, format),
                            scales_ ? OptionalReals(ctx, operands, 3) : Tensor(), operands.Take(2)};
    const ops::RowNormSums sums = ops::NormalizeRowsGradient(
        ctx, norm,
        {operands.Read(0, format),
         adds_ ? operands.Read(operands.num_inputs() - 1, format) : Tensor(),
         operands.Allocate(0, format), operands.wants(1), operands.wants(2),
         operands.wants(kColumnSumsOfRowNormGradient)});
    operands.Set(1, sums.factors);
    operands.Set(2, sums.offsets);
    operands.Set(kColumnSumsOfRowNormGradient, sums.dx);
  }

 private:
  bool centres_;
  bool scales_;
  bool adds_ = false;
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
    const bool scales = call.inputs.size() > 1;
    if (scales) inputs.push_back(call.inputs[1]);
    Graph& graph = dy.graph();
    const Shape flat{dy.shape()[1]};
    const Values results = graph.Call(std::make_shared<RowNormGradientOp>(centres_, scales), inputs,
                                      {dy.shape(), flat, flat});
    const auto total = [&](Value parts) { return graph.Add({Kind::kTotal, flat, {parts.id()}}); };
    return {results[0], total(results[1]), total(results[2])};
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

bool IsRowNormGradient(const Node& node) {
  return dynamic_cast<const RowNormGradientOp*>(node.op.get()) != nullptr;
}

void AddRowNormResidual(Node& node, Id residual) {
  node.op = static_cast<const RowNormGradientOp&>(*node.op).WithResidual();
  node.inputs.push_back(residual);
}

}  // namespace caffe::graph
