#include "caffe/graph/passes/usage.hpp"

#include <algorithm>

namespace caffe::graph {

Usage::Usage(const Graph& graph, const std::vector<Id>& order, const Goal& goal)
    : is_live(graph.size()),
      users(graph.size()),
      is_tensor(graph.size()),
      is_by_element(graph.size()) {
  for (auto position = order.rbegin(); position != order.rend(); ++position) {
    const Id id = *position;
    const Node& node = graph[id];
    const Supply saved = goal.SavedAs(id);
    if (saved != Supply::kNone || (node.has_effect() && id >= goal.first)) is_live[id] = true;
    if (saved == Supply::kTensor || saved == Supply::kTensorForCalls) is_tensor[id] = true;
    if (is_tensor[id] || saved == Supply::kMask) is_by_element[id] = true;
    if (is_live[id]) UseInputs(id, node, goal);
  }
}

void Usage::UseInputs(Id id, const Node& node, const Goal& goal) {
  const bool takes_tensors = node.op != nullptr;
  const bool passes_elements = node.kind == Kind::kPrimitive || node.kind == Kind::kReshape;
  for (const Id input : node.inputs) {
    const Supply given = goal.GivenAs(input);
    // Another result of a call may be given while this one is not.
    const bool is_given = given != Supply::kNone && node.kind != Kind::kResult &&
                          (given != Supply::kTensorForCalls || takes_tensors);
    if (is_given) continue;
    is_live[input] = true;
    users[input].push_back(id);
    if (given != Supply::kNone) continue;
    if (takes_tensors || (node.kind == Kind::kReshape && is_by_element[id])) {
      is_tensor[input] = true;
    }
    if (node.kind == Kind::kPartialSums || (passes_elements && is_by_element[id])) {
      is_by_element[input] = true;
    }
  }
}

std::vector<bool> FindSteadyValues(const Graph& graph, const std::vector<Id>& order) {
  std::vector<bool> is_steady(graph.size());
  for (const Id id : order) {
    const Node& node = graph[id];
    const bool is_flat = node.kind == Kind::kPrimitive || node.kind == Kind::kReshape ||
                         (node.kind == Kind::kBroadcast && node.shape.rank() == 1);
    is_steady[id] =
        node.is_steady || (node.kind == Kind::kConstant && node.shape.rank() <= 1) ||
        (is_flat && std::ranges::all_of(node.inputs, [&](Id x) { return is_steady[x]; }));
  }
  return is_steady;
}

}  // namespace caffe::graph
