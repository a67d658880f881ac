#include "caffe/net/reshaper.hpp"

#include <algorithm>
#include <numeric>

#include "caffe/layers/builtin_layer.hpp"

namespace caffe {

FusionRole RoleOf(const Node& node) {
  BuiltinLayer* layer = node.layer->builtin();
  if (layer == nullptr || node.bottoms.empty() || node.bottoms[0]->num_axes() < 2) return {};
  return layer->role(LayerBase::BlobSpan(node.bottoms));
}

Reshaper::Reshaper(const NetGraph& graph)
    : graph_(graph), seen_(graph.num_layers()), first_dynamic_layer_(graph.num_layers()) {
  for (int i = 0; i < graph.num_layers(); ++i) {
    const BuiltinLayer* layer = graph.nodes[i].layer->builtin();
    seen_[i].is_dynamic = layer == nullptr || layer->traits().shapes_depend_on_data;
    if (seen_[i].is_dynamic) first_dynamic_layer_ = std::min(first_dynamic_layer_, i);
    Record(i);
  }
}

bool Reshaper::Reshape(int layer) {
  const Node& node = graph_.nodes[layer];
  LastSeen& seen = seen_[layer];
  seen.shapes.clear();
  graph_.InLayer(layer, [&] { node.layer->RunReshape(node.bottoms, node.tops); });
  const Structure before = seen.structure;
  Record(layer);
  return seen.structure == before;
}

bool Reshaper::ReshapeIfNeeded(int layer) { return IsUpToDate(layer) || Reshape(layer); }

AliasRoots Reshaper::FindAliasRoots() const {
  AliasRoots roots(graph_.num_blobs());
  std::iota(roots.begin(), roots.end(), 0);
  for (int layer = 0; layer < graph_.num_layers(); ++layer) {
    const Node& node = graph_.nodes[layer];
    const std::vector<bool>& aliases = seen_[layer].structure.aliases;
    for (size_t top = 0; top < aliases.size(); ++top) {
      if (aliases[top]) roots[node.top_ids[top]] = roots[node.bottom_ids[0]];
    }
  }
  return roots;
}

bool Reshaper::IsUpToDate(int layer) const {
  const LastSeen& seen = seen_[layer];
  if (seen.is_dynamic || seen.shapes.empty()) return false;
  auto shape = seen.shapes.begin();
  const auto is_unchanged = [&](const BlobBase* blob) {
    return blob->variable().shape() == *shape++;
  };
  const Node& node = graph_.nodes[layer];
  return std::ranges::all_of(node.bottoms, is_unchanged) &&
         std::ranges::all_of(node.tops, is_unchanged);
}

void Reshaper::Record(int layer) {
  const Node& node = graph_.nodes[layer];
  LastSeen& seen = seen_[layer];
  for (const BlobBase* blob : node.bottoms) seen.shapes.push_back(blob->variable().shape());
  for (const BlobBase* blob : node.tops) seen.shapes.push_back(blob->variable().shape());

  seen.structure = {.role = RoleOf(node).index(), .aliases = {}};
  if (node.bottoms.empty() || node.layer->builtin() == nullptr) return;
  const Variable& bottom = node.bottoms[0]->variable();
  for (const BlobBase* top : node.tops) {
    seen.structure.aliases.push_back(top->variable().data().SharesWith(bottom.data()));
  }
}

}  // namespace caffe
