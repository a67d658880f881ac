#include "caffe/net/passes/steps.hpp"

#include <algorithm>
#include <memory>
#include <variant>

#include "caffe/net/fused_group.hpp"
#include "caffe/net/reshaper.hpp"

namespace caffe {
namespace {

bool OverwritesBottomOf(const AliasRoots& roots, const Node& writer, const Node& reader) {
  for (int top = 0; top < std::ssize(writer.top_ids); ++top) {
    const auto is_overwritten = [&](int blob) { return roots[blob] == roots[writer.top_ids[top]]; };
    if (writer.is_in_place(top) && std::ranges::any_of(reader.bottom_ids, is_overwritten)) {
      return true;
    }
  }
  return false;
}

bool ShareRunningStatistics(const Node& one, const Node& other) {
  for (int i = 0; i < std::min(one.layer->num_params(), other.layer->num_params()); ++i) {
    if (one.layer->param(i).variable().data().SharesWith(other.layer->param(i).variable().data())) {
      return std::holds_alternative<NormalizeRole>(RoleOf(one));
    }
  }
  return false;
}

}  // namespace

bool AreIndependent(const PlanInputs& inputs, int one, int other) {
  const Node& a = inputs.graph.nodes[one];
  const Node& b = inputs.graph.nodes[other];
  return !OverwritesBottomOf(inputs.roots, a, b) && !OverwritesBottomOf(inputs.roots, b, a) &&
         !ShareRunningStatistics(a, b);
}

bool CanBeGroup(const PlanInputs& inputs, const Step& step) {
  return step.group != nullptr ||
         std::holds_alternative<LinearRole>(RoleOf(inputs.graph.nodes[step.layers.front()]));
}

FusedGroup& AsGroup(const PlanInputs& inputs, Step& step) {
  if (step.group == nullptr) {
    const Node& node = inputs.graph.nodes[step.layers.front()];
    step.group = std::make_shared<FusedGroup>(
        inputs.graph, Chain{.layers = step.layers, .input = node.bottom_ids[0]},
        inputs.kept.diff[node.top_ids[0]]);
  }
  return *step.group;
}

}  // namespace caffe
