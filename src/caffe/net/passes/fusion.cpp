#include <algorithm>
#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "caffe/net/fused_group.hpp"
#include "caffe/net/passes/passes.hpp"
#include "caffe/net/passes/steps.hpp"
#include "caffe/net/reshaper.hpp"

namespace caffe {
namespace {

/// The places in a chain, in order.
enum class Stage { kLinear, kNormalize, kScale, kSum, kRectify, kMaxPool, kNone };

Stage StageOf(const Node& node) {
  const FusionRole role = RoleOf(node);
  if (std::holds_alternative<LinearRole>(role)) return Stage::kLinear;
  if (std::holds_alternative<NormalizeRole>(role)) return Stage::kNormalize;
  if (std::holds_alternative<ChannelScaleRole>(role)) return Stage::kScale;
  if (std::holds_alternative<SumRole>(role) && !node.is_in_place(0)) return Stage::kSum;
  if (const auto* rectify = std::get_if<RectifyRole>(&role)) {
    // One bit for each element cannot tell three slopes apart.
    const ops::Rectifier& rectifier = rectify->rectifier;
    if (rectifier.negative_slope == 0 || rectifier.ceiling == ops::Rectifier().ceiling) {
      return Stage::kRectify;
    }
  }
  return std::holds_alternative<MaxPoolRole>(role) ? Stage::kMaxPool : Stage::kNone;
}

bool FillsScaleStageToo(const Node& node) {
  const FusionRole role = RoleOf(node);
  const auto* normalization = std::get_if<NormalizeRole>(&role);
  return normalization != nullptr && normalization->scales;
}

/// Grows chains from their last layer towards the inputs. A chain runs where its last layer stood.
class ChainFinder {
 public:
  explicit ChainFinder(const PlanInputs& inputs)
      : inputs_(inputs), graph_(inputs.graph), kept_(inputs.kept), request_(inputs.request) {
    std::vector<int> last_writer(graph_.num_blobs(), -1);
    for (int layer = 0; layer < graph_.num_layers(); ++layer) {
      const Node& node = graph_.nodes[layer];
      stages_.push_back(request_.span.Contains(layer) ? StageOf(node) : Stage::kNone);
      std::vector<int>& writers = writers_.emplace_back();
      for (const int blob : node.bottom_ids) writers.push_back(last_writer[blob]);
      for (const int blob : node.top_ids) last_writer[blob] = layer;
    }
  }

  /// The longest chain that ends with `last`. It is just that layer if nothing can join it.
  Chain ChainEndingAt(int last) const {
    if (stages_[last] == Stage::kNone) return {.layers = {last}};
    Chain chain = GrowFrom(last);
    // A group writes only its output, and would leave any other blob that its first layers
    // overwrite half done.
    const int output = graph_.nodes[last].top_ids[0];
    while (chain.input != output && graph_.nodes[chain.layers.front()].is_in_place(0)) {
      chain.layers.erase(chain.layers.begin());
    }
    if (stages_[last] == Stage::kMaxPool && !SavesWorkByPooling(chain)) return {.layers = {last}};
    return chain;
  }

 private:
  Chain GrowFrom(int last) const {
    Chain chain{.layers = {last}};
    while (true) {
      const int head = chain.layers.front();
      const int bottom = BottomToFollow(chain);
      const std::vector<int>& blobs = graph_.nodes[head].bottom_ids;
      const int operand = std::max(bottom, 0);
      chain.input = blobs[operand];
      if (stages_[head] == Stage::kSum) chain.residual = blobs[1 - operand];
      if (bottom < 0) return chain;
      chain.layers.insert(chain.layers.begin(), writers_[head][bottom]);
    }
  }

  /// A pooling joins only a linear layer and a rectifier, and only for their backward pass, which
  /// then works on the pooled diff and overwrites it.
  bool SavesWorkByPooling(const Chain& chain) const {
    const std::vector<int>& layers = chain.layers;
    return layers.size() == 3 && stages_[layers[0]] == Stage::kLinear &&
           stages_[layers[1]] == Stage::kRectify && request_.backward_follows &&
           graph_.layer_need_backward[layers[2]] && !kept_.diff[graph_.nodes[layers[2]].top_ids[0]];
  }

  /// The bottom of the chain's first layer whose writer can join, or -1. Of a Sum's two, the one
  /// written later, which keeps the order of the layers as it is where that is possible.
  int BottomToFollow(const Chain& chain) const {
    const std::vector<int>& writers = writers_[chain.layers.front()];
    int best = -1;
    for (int bottom = 0; bottom < std::ssize(writers); ++bottom) {
      if (CanExtend(chain, bottom) && (best < 0 || writers[bottom] > writers[best])) best = bottom;
    }
    return best;
  }

  bool CanExtend(const Chain& chain, int bottom) const {
    const int head = chain.layers.front();
    const int writer = writers_[head][bottom];
    const int blob = graph_.nodes[head].bottom_ids[bottom];
    if (stages_[writer] >= stages_[head]) return false;
    if (stages_[head] == Stage::kScale && FillsScaleStageToo(graph_.nodes[writer])) return false;
    if (!graph_.nodes[head].is_in_place(0) && kept_.data[blob]) return false;
    return GradientsAllow(chain, writer, bottom) && CanWait(writer, chain);
  }

  bool GradientsAllow(const Chain& chain, int writer, int bottom) const {
    const int head = chain.layers.front();
    if (graph_.layer_need_backward[writer] != graph_.layer_need_backward[head]) return false;
    if (!graph_.layer_need_backward[head]) return true;
    if (!graph_.bottom_need_backward[head][bottom]) return false;

    // The diff of a blob that is written in place ends up as the gradient of its first value.
    const Node& node = graph_.nodes[writer];
    if (node.is_in_place(0)) return graph_.bottom_need_backward[writer][0];
    // A group never stores the gradient between BatchNorm and Scale.
    return !(request_.backward_follows && stages_[writer] == Stage::kNormalize &&
             stages_[head] == Stage::kScale && kept_.diff[node.top_ids[0]]);
  }

  /// Whether `layer` gives the same result when it runs with the last layer of `chain`.
  bool CanWait(int layer, const Chain& chain) const {
    for (int other = layer + 1; other < chain.layers.back(); ++other) {
      if (std::ranges::find(chain.layers, other) != chain.layers.end()) continue;
      if (!AreIndependent(inputs_, layer, other)) return false;
    }
    return true;
  }

  const PlanInputs& inputs_;
  const NetGraph& graph_;
  const KeptValues& kept_;
  const PlanRequest& request_;
  std::vector<Stage> stages_;
  /// For each bottom of each layer, the layer that wrote its value.
  std::vector<std::vector<int>> writers_;
};

Step FusedStep(const PlanInputs& inputs, const Chain& chain) {
  const NetGraph& graph = inputs.graph;
  const int output = graph.nodes[chain.layers.back()].top_ids[0];
  Step step;
  step.layers = chain.layers;
  step.group = std::make_shared<FusedGroup>(graph, chain, inputs.kept.diff[output]);
  // The blobs inside the group get no values, and must not seem to have any.
  for (const int layer : chain.layers) {
    const Node& node = graph.nodes[layer];
    if (node.is_in_place(0) || node.top_ids[0] == output) continue;
    step.dead_after_forward.push_back(&node.tops[0]->variable().data());
    step.dead_after_forward.push_back(&node.tops[0]->variable().diff());
  }
  return step;
}

}  // namespace

void FuseLayers(const PlanInputs& inputs, Plan& plan) {
  if (!inputs.request.may_fuse) return;
  const ChainFinder finder(inputs);
  std::vector<bool> is_fused(inputs.graph.num_layers());
  Plan fused;
  for (auto step = plan.rbegin(); step != plan.rend(); ++step) {
    const int last = step->layers.back();
    if (is_fused[last]) continue;
    const Chain chain = finder.ChainEndingAt(last);
    for (const int layer : chain.layers) is_fused[layer] = true;
    fused.push_back(chain.layers.size() > 1 ? FusedStep(inputs, chain) : std::move(*step));
  }
  std::ranges::reverse(fused);
  plan = std::move(fused);
}

}  // namespace caffe
