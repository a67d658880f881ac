#include "caffe/graph/ops/pooling.hpp"

#include <memory>

#include "caffe/base/error.hpp"
#include "caffe/runtime/recorder.hpp"

namespace caffe::graph {
namespace {

class PoolOp final : public Op {
 public:
  PoolOp(ops::PoolProblem problem, const RandomKey& key)
      : problem_(std::move(problem)), key_(key) {}

  const ops::PoolProblem& problem() const { return problem_; }
  std::string name() const override { return "pooling"; }

  void Run(Context& ctx, Operands& operands) const override {
    const Format format = ChannelsLast(operands.format(0).type);
    const Tensor x = operands.Read(0, format);
    Tensor record;
    ops::PoolChoice choice{.record = operands.wants(1) ? &record : nullptr, .key = key_};
    if (operands.wants(2)) choice.mask = operands.Allocate(2, ChannelsLast(ctx.real_type()));
    // A tape would hold this pass's key.
    if (problem_.method == ops::PoolMethod::kStochastic) Recorder::InterruptAny();
    ops::Pool(ctx, problem_, x, operands.Allocate(0, format), choice);
    operands.Set(1, record);
  }

  Values Gradient(const GradientCall& call) const override {
    if (!call.gradients[0]) return {Value()};
    Values inputs = {call.gradients[0]};
    if (problem_.chooses()) inputs.push_back(call.results[1]);
    const Value x = call.inputs[0];
    return x.graph().Call(std::make_shared<PoolGradientOp>(problem_), inputs, {x.shape()});
  }

 private:
  ops::PoolProblem problem_;
  const RandomKey& key_;
};

}  // namespace

Values Pool(const ops::PoolProblem& problem, Value x, const RandomKey& key, bool shows_choices) {
  Shape shape = x.shape().Axes(0, 2);
  for (const ops::PoolAxis& axis : problem.axes) shape.push_back(axis.output);
  const Values results =
      x.graph().Call(std::make_shared<PoolOp>(problem, key), {x}, {shape, shape, shape});
  return shows_choices ? Values{results[0], results[2]} : Values{results[0]};
}

const ops::PoolProblem* PoolProblemOf(const Node& node) {
  const auto* const op = dynamic_cast<const PoolOp*>(node.op.get());
  return op != nullptr ? &op->problem() : nullptr;
}

void RequirePoolGradient(const ops::PoolProblem& problem) {
  if (problem.method == ops::PoolMethod::kExpected) {
    throw ConfigError("STOCHASTIC pooling has a backward pass only in phase TRAIN");
  }
}

void PoolGradientOp::Run(Context& ctx, Operands& operands) const {
  RequirePoolGradient(problem_);
  const Format format = ChannelsLast(operands.format(0).type);
  const Tensor dy = operands.Read(0, format);
  ops::PoolGradient(ctx, problem_, problem_.chooses() ? operands.Take(1) : Tensor(), dy,
                    {operands.Allocate(0, format)});
}

}  // namespace caffe::graph
