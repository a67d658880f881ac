#include <variant>
#include <vector>

#include "caffe/net/fused_group.hpp"
#include "caffe/net/passes/passes.hpp"
#include "caffe/net/passes/steps.hpp"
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

/// The step's bottoms that are such tops, and get a gradient.
std::vector<int> SummandsOf(const NetGraph& graph, const std::vector<int>& split_of,
                            const Step& step) {
  std::vector<int> summands;
  for (const int layer : step.layers) {
    if (!graph.layer_need_backward[layer]) continue;
    const std::vector<int>& bottoms = graph.nodes[layer].bottom_ids;
    for (size_t i = 0; i < bottoms.size(); ++i) {
      if (split_of[bottoms[i]] >= 0 && graph.bottom_need_backward[layer][i]) {
        summands.push_back(bottoms[i]);
      }
    }
  }
  return summands;
}

/// Whether the step can add its gradient of `blob` to another. If so, it has a group afterwards.
bool MakeExtender(const PlanInputs& inputs, Step& step, int blob) {
  if (!CanBeGroup(inputs, step)) return false;
  const FusedGroup& group = AsGroup(inputs, step);
  return group.chain().input == blob && group.can_extend_gradient();
}

/// A top of a Split, and the step that reads it.
struct Reader {
  Step* step = nullptr;
  int blob = -1;
};

/// Makes one sum of the gradients of two readers. `first` runs backward before `second`.
void Join(const PlanInputs& inputs, Reader first, Reader second, bool are_the_only_readers) {
  if (!MakeExtender(inputs, *second.step, second.blob)) return;
  // If both gradients wait until the weights have theirs, the sum can take the memory of the data.
  if (are_the_only_readers && second.step->group->has_linear_map() &&
      MakeExtender(inputs, *first.step, first.blob) && first.step->group->has_linear_map()) {
    first.step->postpones_input_gradient = true;
    second.step->postponed_group = first.step->group.get();
  } else {
    second.step->gradient_to_extend = &inputs.graph.blob(first.blob).diff();
  }
}

}  // namespace

void ChainGradientSums(const PlanInputs& inputs, Plan& plan) {
  const NetGraph& graph = inputs.graph;
  const PlanRequest& request = inputs.request;
  if (!request.on_device || !request.backward_follows || request.span != graph.all_layers()) return;

  const std::vector<int> split_of = FindSummands(inputs);
  // For each Split, the reader that has run backward most recently.
  std::vector<Reader> latest(graph.num_layers());
  for (auto step = plan.rbegin(); step != plan.rend(); ++step) {
    const std::vector<int> summands = SummandsOf(graph, split_of, *step);
    for (const int blob : summands) {
      const int split = split_of[blob];
      if (latest[split].step == nullptr) continue;
      Join(inputs, latest[split], {&*step, blob}, graph.nodes[split].tops.size() == 2);
    }
    for (const int blob : summands) latest[split_of[blob]] = {&*step, blob};
  }
}

}  // namespace caffe
