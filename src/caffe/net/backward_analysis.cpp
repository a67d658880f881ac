#include "caffe/net/backward_analysis.hpp"

#include <algorithm>
#include <vector>

namespace caffe {
namespace {

bool HasGradient(const BlobBase* blob) { return blob->variable().has_gradient(); }

/// False for a layer that gives only integers, bools or constants.
bool PassesGradients(const Node& node) {
  return node.tops.empty() || std::ranges::any_of(node.tops, HasGradient);
}

/// Marks what depends on a parameter that learns. `propagate_down` overrules that for a bottom.
void MarkFromParameters(const NetParameter& definition, NetGraph& graph) {
  std::vector<bool> depends(graph.num_blobs());
  for (int i = 0; i < graph.num_layers(); ++i) {
    const Node& node = graph.nodes[i];
    const LayerParameter& settings = definition.layer(i);
    std::vector<bool>& wanted = graph.bottom_need_backward.emplace_back();
    bool needed = false;
    for (const int blob : node.bottom_ids) {
      needed = needed || depends[blob];
      wanted.push_back(depends[blob]);
    }
    if (settings.propagate_down_size() > 0) {
      wanted.assign(settings.propagate_down().begin(), settings.propagate_down().end());
    }
    for (int param = 0; param < node.layer->num_params(); ++param) {
      const bool learns = !settings.frozen() &&
                          (param >= settings.param_size() || settings.param(param).lr_mult() != 0);
      node.layer->set_param_propagate_down(param, learns);
      needed = needed || learns;
    }
    if (!PassesGradients(node)) {
      needed = false;
      wanted.assign(wanted.size(), false);
    }
    graph.layer_need_backward.push_back(needed);
    for (const int blob : node.top_ids) {
      depends[blob] = (depends[blob] || needed) && graph.blob(blob).has_gradient();
    }
  }
}

/// Unmarks the layers that feed no loss, or only through bottoms that get no gradient.
void PruneFromLosses(NetGraph& graph) {
  std::vector<bool> feeds_loss(graph.num_blobs());
  std::vector<bool> is_cut_off(graph.num_blobs());
  for (int i = graph.num_layers() - 1; i >= 0; --i) {
    const Node& node = graph.nodes[i];
    bool contributes = false;
    bool receives_gradient = false;
    for (int top = 0; top < std::ssize(node.top_ids); ++top) {
      const int blob = node.top_ids[top];
      contributes = contributes || feeds_loss[blob] || node.layer->loss_weight(top) != 0;
      receives_gradient = receives_gradient || !is_cut_off[blob];
    }

    std::vector<bool>& wanted = graph.bottom_need_backward[i];
    if (!contributes || (graph.layer_need_backward[i] && !receives_gradient)) {
      graph.layer_need_backward[i] = false;
      wanted.assign(wanted.size(), false);
    }
    for (int bottom = 0; bottom < std::ssize(wanted); ++bottom) {
      if (contributes) feeds_loss[node.bottom_ids[bottom]] = true;
      if (!wanted[bottom]) is_cut_off[node.bottom_ids[bottom]] = true;
    }
  }
}

void ForceBackward(NetGraph& graph) {
  for (int i = 0; i < graph.num_layers(); ++i) {
    const Node& node = graph.nodes[i];
    if (!PassesGradients(node)) continue;
    LayerBase& layer = *node.layer;
    graph.layer_need_backward[i] = true;
    std::vector<bool>& wanted = graph.bottom_need_backward[i];
    for (int bottom = 0; bottom < std::ssize(wanted); ++bottom) {
      if (layer.AllowForceBackward(bottom) && HasGradient(node.bottoms[bottom])) {
        wanted[bottom] = true;
      }
    }
    for (int param = 0; param < layer.num_params(); ++param) {
      layer.set_param_propagate_down(param, true);
    }
  }
}

}  // namespace

void AnalyzeBackward(const NetParameter& definition, NetGraph& graph) {
  MarkFromParameters(definition, graph);
  PruneFromLosses(graph);
  if (definition.force_backward()) ForceBackward(graph);
}

}  // namespace caffe
