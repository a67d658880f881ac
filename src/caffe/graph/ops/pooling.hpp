#pragma once

#include <utility>

#include "caffe/graph/op.hpp"
#include "caffe/ops/pool/pool.hpp"

namespace caffe::graph {

/// The pooled values and, if it `shows_choices`, the position of each. The channels of `x` are on
/// axis 1. `key` outlives the graph, and may change between passes.
Values Pool(const ops::PoolProblem& problem, Value x, const RandomKey& key, bool shows_choices);

/// Null unless the node is Pool's call.
const ops::PoolProblem* PoolProblemOf(const Node& node);

/// Throws ConfigError for a method that has no gradient.
void RequirePoolGradient(const ops::PoolProblem& problem);

/// The gradient of Pool's input, from the gradient of its result and, if it chooses, its second
/// result, which is a record of its choices.
class PoolGradientOp final : public Op {
 public:
  explicit PoolGradientOp(ops::PoolProblem problem) : problem_(std::move(problem)) {}

  const ops::PoolProblem& problem() const { return problem_; }

  std::string name() const override { return "pooling gradient"; }
  void Run(Context& ctx, Operands& operands) const override;

 private:
  ops::PoolProblem problem_;
};

}  // namespace caffe::graph
