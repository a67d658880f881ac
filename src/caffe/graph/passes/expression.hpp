// The nodes that one map evaluates.
#pragma once

#include <functional>
#include <utility>
#include <vector>

#include "caffe/graph/graph.hpp"

namespace caffe::graph {

/// Whether a map can work the node out from its inputs, rather than read it.
bool IsInlinable(const Node& node);

/// A formula that grows from its results towards the values that are in memory.
class Expression {
 public:
  /// How a value is to be had.
  enum class Source { kInlined, kTensor, kMask };
  using SourceOf = std::function<Source(Id)>;

  struct Leaf {
    Id id;
    ops::Role role;
  };

  Expression(const Graph& graph, SourceOf source_of)
      : graph_(graph), source_of_(std::move(source_of)) {}

  /// Each adds a value, which is inlined whatever its source, and returns its term.
  int AddByElement(Id id) { return Inline(id, false); }
  int AddByChannel(Id id) { return Inline(id, true); }
  /// The same for a value that is read if it is in memory.
  int UseByElement(Id id) { return Use(id, false); }
  int UseByChannel(Id id) { return Use(id, true); }
  /// Notes that the map has an operand that goes by these axes.
  void Span(AxisSpan span);

  /// False if no map can do all this, or none should, for the registers that it would take.
  bool is_feasible() const;
  /// Whether partial sums are wanted by element. They can be added up only by channel.
  bool totals_by_element() const { return totals_by_element_; }
  AxisSpan span() const { return span_; }
  const ops::Formula& formula() const { return formula_; }
  /// In the order of the formula's inputs.
  const std::vector<Leaf>& leaves() const { return leaves_; }
  int CountLeaves(ops::Role role) const;
  /// The inlined values that are broadcast to the elements.
  const std::vector<Id>& broadcast_values() const { return broadcast_values_; }
  /// The primitives that are worked out.
  const std::vector<Id>& inlined() const { return inlined_; }

 private:
  int Use(Id id, bool by_channel);
  int Inline(Id id, bool by_channel);
  int Read(Id id, ops::Role role);
  int InlineBroadcast(const Node& node, bool by_channel);

  struct Known {
    Id id;
    bool by_channel;
    int term;
  };

  const Graph& graph_;
  SourceOf source_of_;
  ops::Formula formula_;
  std::vector<Known> known_;
  std::vector<Leaf> leaves_;
  std::vector<Id> broadcast_values_;
  std::vector<Id> inlined_;
  AxisSpan span_;
  bool has_conflict_ = false;
  bool totals_by_element_ = false;
};

}  // namespace caffe::graph
