#include "caffe/graph/ops/attention.hpp"

#include <memory>

#include "caffe/graph/ops/broadcasting.hpp"
#include "caffe/graph/ops/folds.hpp"
#include "caffe/graph/values.hpp"
#include "caffe/ops/attention/attention.hpp"

namespace caffe::graph {
namespace {

/// The inputs of both directions start with q, k, v and, if there is one, the mask.
struct AttentionSettings {
  double scale;
  bool is_causal;
  bool has_mask;

  int num_inputs() const { return has_mask ? 4 : 3; }

  ops::AttentionCall Read(const Context& ctx, const Operands& operands) const {
    const Format format = RowMajor(ctx.activation_type());
    return {scale,
            is_causal,
            operands.Read(0, format),
            operands.Read(1, format),
            operands.Read(2, format),
            has_mask ? operands.Read(3, RowMajor(ctx.real_type())) : Tensor()};
  }
};

/// Its further inputs are the normalizers, dy and the deltas.
class AttentionGradientOp final : public Op {
 public:
  explicit AttentionGradientOp(const AttentionSettings& settings) : settings_(settings) {}

  std::string name() const override { return "attention gradient"; }

  void Run(Context& ctx, Operands& operands) const override {
    const int next = settings_.num_inputs();
    const Format reals = RowMajor(ctx.real_type());
    ops::AttentionCall call = settings_.Read(ctx, operands);
    call.normalizers = operands.Take(next);
    const ops::AttentionGradients gradients{
        operands.Read(next + 1, call.q.format()),
        operands.Read(next + 2, reals),
        ctx.AllocateLike(call.q),
        ctx.AllocateLike(call.k),
        ctx.AllocateLike(call.v),
        operands.wants(3) ? operands.Allocate(3, reals) : Tensor()};
    ops::AttendGradient(ctx, call, gradients);
    operands.Set(0, gradients.dq);
    operands.Set(1, gradients.dk);
    operands.Set(2, gradients.dv);
  }

 private:
  AttentionSettings settings_;
};

/// Its second result is the normalizers.
class AttentionOp final : public Op {
 public:
  explicit AttentionOp(const AttentionSettings& settings) : settings_(settings) {}

  std::string name() const override { return "attention"; }

  void Run(Context& ctx, Operands& operands) const override {
    ops::AttentionCall call = settings_.Read(ctx, operands);
    call.normalizers = ctx.Allocate(call.q.shape().Axes(0, 3).Append({2}), ctx.real_type());
    ops::Attend(ctx, call, operands.Allocate(0, call.q.format()));
    operands.Set(1, call.normalizers);
  }

  Values Gradient(const GradientCall& call) const override {
    const Shape q = call.inputs[0].shape();
    const Shape k = call.inputs[1].shape();
    const Value dy = call.gradients[0];
    Values inputs = call.inputs;
    inputs.insert(inputs.end(),
                  {call.results[1], dy,
                   FoldAxes(ops::Fold::kSum, dy * call.results[0], {false, false, false, true})});
    Values gradients = dy.graph().Call(std::make_shared<AttentionGradientOp>(settings_), inputs,
                                       {q, k, call.inputs[2].shape(), {q[0], q[2], q[1], k[1]}});
    if (settings_.has_mask) gradients[3] = SumTo(gradients[3], call.inputs[3].shape());
    return gradients;
  }

 private:
  AttentionSettings settings_;
};

}  // namespace

Value Attend(Value q, Value k, Value v, Value mask, double scale, bool is_causal) {
  const Shape rows = q.shape().Axes(0, 3);
  const Shape result = rows.Append({v.shape()[3]});
  if (result.count() == 0 || k.shape().count() == 0) return Constant(q.graph(), result, 0);
  const AttentionSettings settings{scale, is_causal, static_cast<bool>(mask)};
  return q.graph().Call(std::make_shared<AttentionOp>(settings),
                        mask ? Values{q, k, v, mask} : Values{q, k, v},
                        {result, rows.Append({2})})[0];
}

}  // namespace caffe::graph
