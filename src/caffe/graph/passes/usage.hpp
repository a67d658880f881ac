// Which nodes a program needs, and who needs them.
#pragma once

#include <vector>

#include "caffe/graph/graph.hpp"

namespace caffe::graph {

/// How a forward pass hands a value to a backward pass.
enum class Supply {
  kNone,
  kTensor,
  /// A tensor that maps do not read: they work it out from one that they read anyway.
  kTensorForCalls,
  kByChannel,  ///< A small tensor, which the forward pass writes on the side.
  kMask,
};

/// What a program is to do with a graph.
struct Goal {
  /// It has the effects of nodes [first, last).
  Id first;
  Id last;
  /// For each node before `first`, how it is at hand. Others are computed again if they are needed.
  std::vector<Supply> given;
  /// For each node before `last`, or for none, how it is to be left.
  std::vector<Supply> saved;

  Supply GivenAs(Id id) const { return id < std::ssize(given) ? given[id] : Supply::kNone; }
  Supply SavedAs(Id id) const { return id < std::ssize(saved) ? saved[id] : Supply::kNone; }
};

struct Usage {
  /// `order` lists the nodes with each after its inputs.
  Usage(const Graph& graph, const std::vector<Id>& order, const Goal& goal);

  /// For each node, whether the program computes it, and the nodes that then read it.
  std::vector<bool> is_live;
  std::vector<std::vector<Id>> users;
  /// Whether an op or the backward pass takes it as a tensor.
  std::vector<bool> is_tensor;
  /// Whether it is wanted for each element of its shape, and not only as an operand of a broadcast.
  std::vector<bool> is_by_element;

 private:
  void UseInputs(Id id, const Node& node, const Goal& goal);
};

/// For each node, whether it follows by arithmetic from parameters that seldom change.
std::vector<bool> FindSteadyValues(const Graph& graph, const std::vector<Id>& order);

}  // namespace caffe::graph
