#include "caffe/graph/passes/row_norms.hpp"

#include <algorithm>
#include <numeric>

#include "caffe/graph/ops/row_norm.hpp"
#include "caffe/graph/passes/usage.hpp"

namespace caffe::graph {
namespace {

/// Returns the node whose value the call now has.
Id TakeRowNormResidual(Graph& graph, Id call, const Usage& usage) {
  std::vector<Id> readers = usage.users[call];
  std::erase_if(readers, [&](Id reader) { return graph[reader].kind == Kind::kResult; });
  if (readers.size() != 1 || !graph[readers[0]].Is(Primitive::kAdd)) return call;
  const Id sum = readers[0];
  const Id residual = std::ranges::min(graph[sum].inputs);
  const Kind kind = graph[residual].kind;
  if (residual >= call || kind == Kind::kConstant || kind == Kind::kBroadcast) return call;
  AddRowNormResidual(graph[call], residual);
  for (const Id reader : usage.users[sum]) std::ranges::replace(graph[reader].inputs, sum, call);
  return sum;
}

}  // namespace

JointGraph FuseRowNormGradients(JointGraph joint) {
  Graph& graph = joint.graph;
  std::vector<Id> order(graph.size());
  std::iota(order.begin(), order.end(), 0);
  const Id first = joint.first_backward;
  const Usage usage(graph, order, {first, graph.size(), std::vector(first, Supply::kTensor), {}});
  for (Id call = first; call < graph.size(); ++call) {
    if (!usage.is_live[call] || !IsRowNormGradient(graph[call])) continue;
    for (const Id reader : usage.users[TakeRowNormResidual(graph, call, usage)]) {
      Node& node = graph[reader];
      if (node.kind != Kind::kPartialSums || node.span != AxisSpan{1, 2}) continue;
      node.kind = Kind::kResult;
      node.result = kColumnSumsOfRowNormGradient;
    }
  }
  return joint;
}

}  // namespace caffe::graph
