// What layers lower to: values that are assigned once, each the result of one node.
#pragma once

#include <memory>
#include <vector>

#include "caffe/core/array.hpp"
#include "caffe/ops/map/map.hpp"

namespace caffe::graph {

class Graph;
class Op;
using ops::AxisSpan;
using ops::Primitive;

/// A node's position in its graph, which also names its value.
using Id = int;

/// The inputs of a node that works by element all have its shape.
enum class Kind {
  kLoad,       ///< The values of `array`. With an `op`, as they are at this point.
  kConstant,   ///< `constant` in every element.
  kPrimitive,  ///< `primitive`, by element.
  kBroadcast,  ///< Its flat input has a value for each entry of the axes `span`.
  kReshape,
  kCall,    ///< The first result of `op`.
  kResult,  ///< Result number `result` of its input, a call.
  kEffect,  ///< Runs `op`, in order with the other effects. Has no value.
  /// An effect in any order: `array` = `constant` * `array` + its input.
  kAccumulate,

  // These have gradient rules, and Simplify replaces them.
  kIdentity,
  kDerivative,  ///< Its first input, whose derivative by the second, if any, is the third.
  kSum,         ///< For each entry of the axes `span`, over the other axes. The result is flat.
  kMean,        ///< Likewise.
  kVariance,    ///< Likewise. Its second input is the mean.

  // These come from the passes.
  kPartialSums,  ///< kSum, left in parts.
  kTotal,        ///< The sum of such parts.
  kMask,         ///< Its input, a condition, packed for a backward pass.
};

struct Node {
  Kind kind;
  Shape shape;
  std::vector<Id> inputs = {};
  Primitive primitive = Primitive::kAdd;
  double constant = 0;
  AxisSpan span = {};
  int result = 0;
  std::shared_ptr<const Op> op = nullptr;
  Array* array = nullptr;
  /// For a load: nothing in the graph writes the array, and whether it seldom changes at all.
  bool is_parameter = false;
  bool is_steady = false;
  /// For an effect that stores its input: `array` will still hold that in the backward pass.
  bool is_final = false;
  /// The layer that it comes from, forward or backward.
  int layer = -1;

  bool Is(Primitive wanted) const { return kind == Kind::kPrimitive && primitive == wanted; }
  bool IsConstant(double value) const { return kind == Kind::kConstant && constant == value; }
  bool has_effect() const { return kind == Kind::kEffect || kind == Kind::kAccumulate; }
};

/// A handle on a node's value, or on none. values.hpp has the arithmetic.
class Value {
 public:
  Value() = default;
  Value(Graph& graph, Id id) : graph_(&graph), id_(id) {}

  explicit operator bool() const { return graph_ != nullptr; }
  Graph& graph() const { return *graph_; }
  Id id() const { return id_; }
  /// A copy, since the graph moves its nodes as it grows.
  Shape shape() const;

 private:
  Graph* graph_ = nullptr;
  Id id_ = -1;
};

using Values = std::vector<Value>;

/// Nodes in an order in which they can run.
class Graph {
 public:
  /// Marks the node as the current layer's.
  Value Add(Node node);
  /// Adds a call, and a node for each further result.
  Values Call(std::shared_ptr<const Op> op, const Values& inputs, const std::vector<Shape>& shapes);
  void Effect(std::shared_ptr<const Op> op, const Values& inputs = {});

  void set_layer(int layer) { layer_ = layer; }
  Id size() const { return static_cast<Id>(nodes_.size()); }
  const Node& operator[](Id id) const { return nodes_[id]; }
  Node& operator[](Id id) { return nodes_[id]; }
  /// The results of the call `id`, as Call made them.
  Values ResultsOf(Id id);

 private:
  std::vector<Node> nodes_;
  int layer_ = -1;
};

}  // namespace caffe::graph
