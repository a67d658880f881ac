#include <memory>
#include <variant>
#include <vector>

#include "caffe/net/fused_group.hpp"
#include "caffe/net/passes/passes.hpp"
#include "caffe/net/reshaper.hpp"

namespace caffe {
namespace {

/// For each blob, the Split whose top it is, if its gradient serves only that Split's sum; else -1.
std::vector<int> FindSummands(const PlanInputs& inputs) {
  const NetGraph& graph = inputs.graph;
  std::vector<int> split_of(graph.num_blobs(), -1);
  for (int layer = 0; layer < graph.num_layers(); ++layer) {
    const Node& node = graph.nodes[layer];
    const bool is_split = std::holds_alternative<SplitRole>(RoleOf(node));
    for (const int blob : node.top_ids) {
      // A top that a later layer writes in place is unmarked by that layer.
      split_of[blob] = is_split && !inputs.kept.diff[blob] ? layer : -1;
    }
  }
  return split_of;
}

/// Whether the step can add its gradient of `blob` to another. A lone linear layer can as a group.
bool MakeExtender(const PlanInputs& inputs, Step& step, int blob) {
  if (step.group == nullptr) {
    const Node& node = inputs.graph.nodes[step.layers.front()];
    if (!std::holds_alternative<LinearRole>(RoleOf(node))) return false;
    step.group =
        std::make_shared<FusedGroup>(inputs.graph, Chain{.layers = step.layers, .input = blob},
                                     inputs.kept.diff[node.top_ids[0]]);
  }
  return step.group->chain().input == blob && step.group->can_extend_gradient();
}

}  // namespace

void ChainGradientSums(const PlanInputs& inputs, Plan& plan) {
  const NetGraph& graph = inputs.graph;
  const PlanRequest& request = inputs.request;
  if (!request.on_device || !request.backward_follows || request.span != graph.all_layers()) return;

  const std::vector<int> split_of = FindSummands(inputs);
  // For each Split, the gradient of a top that the steps after this one have completed.
  std::vector<Array*> latest_sum(graph.num_layers());
  for (auto step = plan.rbegin(); step != plan.rend(); ++step) {
    if (!graph.layer_need_backward[step->layers.front()]) continue;
    std::vector<int> summands;
    for (const int layer : step->layers) {
      const std::vector<int>& bottoms = graph.nodes[layer].bottom_ids;
      for (size_t i = 0; i < bottoms.size(); ++i) {
        if (split_of[bottoms[i]] >= 0 && graph.bottom_need_backward[layer][i]) {
          summands.push_back(bottoms[i]);
        }
      }
    }
    for (const int blob : summands) {
      Array* sum = latest_sum[split_of[blob]];
      if (sum != nullptr && MakeExtender(inputs, *step, blob)) step->gradient_to_extend = sum;
    }
    for (const int blob : summands) latest_sum[split_of[blob]] = &graph.blob(blob).diff();
  }
}

}  // namespace caffe
