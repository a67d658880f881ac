#include <algorithm>
#include <vector>

#include "caffe/layers/builtin_layer.hpp"
#include "caffe/net/fused_group.hpp"
#include "caffe/net/passes/passes.hpp"

namespace caffe {
namespace {

/// The blobs that a step reads and writes, without those inside a group.
std::vector<int> BlobsAtEdges(const NetGraph& graph, const Step& step) {
  const Node& last = graph.nodes[step.layers.back()];
  std::vector<int> blobs = last.top_ids;
  if (step.group == nullptr) {
    blobs.insert(blobs.end(), last.bottom_ids.begin(), last.bottom_ids.end());
    return blobs;
  }
  const Chain& chain = step.group->chain();
  blobs.push_back(chain.input);
  if (chain.residual >= 0) blobs.push_back(chain.residual);
  return blobs;
}

/// The blobs whose data the step's Backward reads. Those of a user's layer are kept anyway.
std::vector<int> BlobsReadInBackward(const NetGraph& graph, const Step& step) {
  std::vector<int> blobs;
  const Node& node = graph.nodes[step.layers.front()];
  if (step.group != nullptr) {
    if (step.group->has_linear_map()) blobs.push_back(step.group->chain().input);
  } else if (const BuiltinLayer* layer = node.layer->builtin()) {
    if (layer->traits().backward_reads_bottoms) blobs = node.bottom_ids;
    if (layer->traits().backward_reads_tops) {
      blobs.insert(blobs.end(), node.top_ids.begin(), node.top_ids.end());
    }
  }
  return blobs;
}

}  // namespace

void FreeDeadValues(const PlanInputs& inputs, Plan& plan) {
  const NetGraph& graph = inputs.graph;
  // The blobs of a part of a net are there for the part that runs next.
  if (inputs.request.span != graph.all_layers()) return;

  // Walks through time in reverse, so the first use met is the last. Aliases die together.
  std::vector<bool> data_lives_on = inputs.kept.data;
  std::vector<bool> diff_lives_on = inputs.kept.diff;
  const auto use_data = [&](int blob, std::vector<Array*>& dead) {
    if (!data_lives_on[inputs.roots[blob]]) dead.push_back(&graph.blob(blob).data());
    data_lives_on[inputs.roots[blob]] = true;
  };
  const bool keeps_all = std::ranges::count(inputs.kept.diff, false) == 0;
  for (Step& step : plan) {
    if (!inputs.request.backward_follows || !graph.layer_need_backward[step.layers[0]]) continue;
    step.drops_saved = !keeps_all;
    for (const int blob : BlobsReadInBackward(graph, step)) {
      use_data(blob, step.data_dead_in_backward);
    }
    for (const int blob : BlobsAtEdges(graph, step)) {
      if (!diff_lives_on[blob]) step.diffs_dead_after_backward.push_back(&graph.blob(blob).diff());
      diff_lives_on[blob] = true;
    }
  }
  for (auto step = plan.rbegin(); step != plan.rend(); ++step) {
    for (const int blob : BlobsAtEdges(graph, *step)) use_data(blob, step->dead_after_forward);
  }
}

}  // namespace caffe
