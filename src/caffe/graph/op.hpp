#pragma once

#include <string>
#include <vector>

#include "caffe/graph/graph.hpp"
#include "caffe/graph/operands.hpp"

namespace caffe::graph {

/// A call in a backward pass. A result that has no gradient has no Value.
struct GradientCall {
  Values inputs;
  Values results;
  Values gradients;
  /// For each input.
  std::vector<bool> wanted;
};

/// Work on whole tensors, which does not fuse by expression. An op holds its settings and nothing
/// of a pass. The function that adds it to a graph is its shape rule.
class Op {
 public:
  virtual ~Op() = default;

  /// For `caffe summary -plan`. Empty for one that only hands tensors on.
  virtual std::string name() const = 0;
  virtual void Run(Context& ctx, Operands& operands) const = 0;
  /// Adds the nodes for the gradients of the wanted inputs. No Value stands for zero.
  virtual Values Gradient(const GradientCall& call) const { return Values(call.inputs.size()); }
};

}  // namespace caffe::graph
