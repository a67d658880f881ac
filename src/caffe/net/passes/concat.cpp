#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "caffe/net/channel_join.hpp"
#include "caffe/net/fused_group.hpp"
#include "caffe/net/passes/passes.hpp"
#include "caffe/net/passes/steps.hpp"

namespace caffe {
namespace {

/// Whether a step gives the same results when it runs after all those that follow it.
bool CanRunLast(const PlanInputs& inputs, Plan::const_iterator step, Plan::const_iterator end) {
  for (auto later = step + 1; later != end; ++later) {
    for (const int layer : step->layers) {
      const auto is_independent = [&](int other) { return AreIndependent(inputs, layer, other); };
      if (!std::ranges::all_of(later->layers, is_independent)) return false;
    }
  }
  return true;
}

/// The step of `earlier` that can compute the Concat's bottom straight into its top, or end().
Plan::iterator FindDirectWriter(const PlanInputs& inputs, Plan& earlier, int concat, int bottom) {
  const NetGraph& graph = inputs.graph;
  const int blob = graph.nodes[concat].bottom_ids[bottom];
  const auto found = std::find_if(earlier.rbegin(), earlier.rend(), [&](const Step& step) {
    return std::ranges::count(graph.nodes[step.layers.back()].top_ids, blob) > 0;
  });
  if (inputs.kept.data[blob] || found == earlier.rend()) return earlier.end();

  const auto writer = found.base() - 1;
  const bool gets_gradient =
      graph.layer_need_backward[concat] && graph.bottom_need_backward[concat][bottom];
  const bool is_direct = graph.layer_need_backward[writer->layers.front()] == gets_gradient &&
                         CanBeGroup(inputs, *writer) && CanRunLast(inputs, writer, earlier.end()) &&
                         AsGroup(inputs, *writer).can_be_redirected();
  return is_direct ? writer : earlier.end();
}

/// Appends a Concat's step to `plan`, and moves the steps that can write into its top after it.
void AppendConcat(const PlanInputs& inputs, Step concat, Plan& plan) {
  const int layer = concat.layers.front();
  const Node& node = inputs.graph.nodes[layer];
  std::vector<FusedGroup*> groups(node.bottoms.size());
  Plan writers;
  for (int bottom = 0; bottom < std::ssize(groups); ++bottom) {
    const auto writer = FindDirectWriter(inputs, plan, layer, bottom);
    if (writer == plan.end()) continue;
    groups[bottom] = writer->group.get();
    writer->joined_by = layer;
    writer->dead_after_forward.push_back(&node.bottoms[bottom]->variable().data());
    writer->dead_after_forward.push_back(&node.bottoms[bottom]->variable().diff());
    concat.reshapes_first.insert(concat.reshapes_first.end(), writer->layers.begin(),
                                 writer->layers.end());
    writers.push_back(std::move(*writer));
    plan.erase(writer);
  }
  if (!writers.empty()) concat.join = std::make_shared<ChannelJoin>(inputs.graph, layer, groups);
  plan.push_back(std::move(concat));
  std::ranges::sort(writers, {}, [](const Step& step) { return step.layers.back(); });
  std::ranges::move(writers, std::back_inserter(plan));
}

}  // namespace

void ConcatenateInPlace(const PlanInputs& inputs, Plan& plan) {
  if (!inputs.request.may_fuse) return;
  Plan result;
  for (Step& step : plan) {
    const Node& node = inputs.graph.nodes[step.layers.front()];
    if (node.bottoms.size() > 1 && std::holds_alternative<JoinChannelsRole>(RoleOf(node))) {
      AppendConcat(inputs, std::move(step), result);
    } else {
      result.push_back(std::move(step));
    }
  }
  plan = std::move(result);
}

}  // namespace caffe
