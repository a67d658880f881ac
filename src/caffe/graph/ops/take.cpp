#include "caffe/graph/ops/take.hpp"

#include <memory>

#include "caffe/base/error.hpp"
#include "caffe/core/transfer.hpp"
#include "caffe/graph/values.hpp"

namespace caffe::graph {
namespace {

using ops::Merge;

Value ZerosLike(Value model) { return Constant(model.graph(), model.shape(), 0); }

class TakeOp final : public Op {
 public:
  explicit TakeOp(const ops::Picks& picks) : picks_(picks) {}

  std::string name() const override { return "take"; }

  void Run(Context& ctx, Operands& operands) const override {
    const Format format = RowMajor(operands.format(0).type);
    const Tensor whole = operands.Read(0, format);
    const Tensor indices = operands.Read(1, RowMajor(ctx.real_type()));
    ops::Take(ctx, picks_, whole, indices, operands.Allocate(0, format));
  }

  Values Gradient(const GradientCall& call) const override {
    return {
        Scatter(picks_, Merge::kAdd, ZerosLike(call.inputs[0]), call.inputs[1], call.gradients[0]),
        {}};
  }

 private:
  ops::Picks picks_;
};

class ScatterOp final : public Op {
 public:
  ScatterOp(const ops::Picks& picks, Merge merge) : picks_(picks), merge_(merge) {}

  std::string name() const override { return "scatter"; }

  void Run(Context& ctx, Operands& operands) const override {
    // Each merge rounds, so many must not be done in 16 bits.
    const bool accumulates = picks_.picks > 1 && merge_ != Merge::kReplace;
    const Format format =
        RowMajor(accumulates ? ctx.real_type() : operands.CommonFormat({0, 2}).type);
    const Tensor before = operands.Read(0, format);
    const Tensor indices = operands.Read(1, RowMajor(ctx.real_type()));
    const Tensor part = operands.Read(2, format);
    const bool is_in_place = operands.CanOverwrite(0, before);
    const Tensor whole = is_in_place ? before : ctx.AllocateLike(before);
    if (!is_in_place) Transfer(ctx, before, whole);
    ops::Scatter(ctx, picks_, merge_, part, indices, whole);
    operands.Set(0, whole);
  }

  Values Gradient(const GradientCall& call) const override {
    const Value indices = call.inputs[1];
    const Value part = call.inputs[2];
    const Value dy = call.gradients[0];
    const auto take = [&](Value whole) { return Take(picks_, whole, indices, part.shape()); };
    switch (merge_) {
      case Merge::kReplace:
        return {Scatter(picks_, merge_, dy, indices, ZerosLike(part)), {}, take(dy)};
      case Merge::kAdd:
        return {dy, {}, take(dy)};
      case Merge::kMultiply:
        if (call.wanted[2]) throw ConfigError("reduction: MUL has no gradient for its updates");
        return {Scatter(picks_, merge_, dy, indices, part), {}, {}};
      case Merge::kMax:
      case Merge::kMin:
        break;
    }
    const Value was_extreme = Equal(call.inputs[0], call.results[0]);
    const Value is_extreme = Equal(part, take(call.results[0]));
    const Value share = dy / Scatter(picks_, Merge::kAdd, was_extreme, indices, is_extreme);
    return {Select(was_extreme, share, 0), {}, Select(is_extreme, take(share), 0)};
  }

 private:
  ops::Picks picks_;
  Merge merge_;
};

class WidenOp final : public Op {
 public:
  std::string name() const override { return {}; }

  void Run(Context& ctx, Operands& operands) const override {
    operands.Set(0, operands.Read(0, RowMajor(ctx.real_type())));
  }

  Values Gradient(const GradientCall& call) const override { return call.gradients; }
};

}  // namespace

void RequireIndexable(Index extent) {
  constexpr Index kMostInFloat = Index{1} << 24;
  if (extent <= kMostInFloat) return;
  throw ConfigError("indices can tell {} entries apart, and there are {}", kMostInFloat, extent);
}

Value Take(const ops::Picks& picks, Value whole, Value indices, const Shape& shape) {
  RequireIndexable(picks.rows);
  return whole.graph().Call(std::make_shared<TakeOp>(picks), {whole, indices}, {shape})[0];
}

Value Scatter(const ops::Picks& picks, Merge merge, Value whole, Value indices, Value part) {
  RequireIndexable(picks.rows);
  return whole.graph().Call(std::make_shared<ScatterOp>(picks, merge), {whole, indices, part},
                            {whole.shape()})[0];
}

Value InFullPrecision(Value x) {
  return x.graph().Call(std::make_shared<WidenOp>(), {x}, {x.shape()})[0];
}

}  // namespace caffe::graph
