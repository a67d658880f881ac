#include <algorithm>
#include <unordered_set>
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
    if (step.group->backward_reads_input()) blobs.push_back(step.group->chain().input);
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
  const KeptValues& kept = inputs.kept;
  // The blobs of a part of a net are there for the part that runs next.
  if (inputs.request.span != graph.all_layers()) return;

  // Walks through time in reverse, so the first use met is the last. Aliases die together.
  std::unordered_set<const void*> is_used_later;
  const auto note_use = [&](Array& values, std::vector<Array*>& dead) {
    if (is_used_later.insert(values.identity()).second) dead.push_back(&values);
  };
  const bool keeps_all = std::ranges::find(kept.data, false) == kept.data.end();
  for (Step& step : plan) {
    if (!inputs.request.backward_follows || !graph.layer_need_backward[step.layers[0]]) continue;
    step.drops_saved = !keeps_all;
    for (const int blob : BlobsReadInBackward(graph, step)) {
      if (!kept.data[blob]) note_use(graph.blob(blob).data(), step.dead_after_backward);
    }
    for (const int blob : BlobsAtEdges(graph, step)) {
      if (!kept.diff[blob]) note_use(graph.blob(blob).diff(), step.dead_after_backward);
    }
  }
  for (auto step = plan.rbegin(); step != plan.rend(); ++step) {
    for (const int blob : BlobsAtEdges(graph, *step)) {
      if (!kept.data[blob]) note_use(graph.blob(blob).data(), step->dead_after_forward);
    }
  }
}

}  // namespace caffe
