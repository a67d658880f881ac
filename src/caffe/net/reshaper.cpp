#include "caffe/net/reshaper.hpp"

#include <algorithm>
#include <numeric>

#include "caffe/layers/builtin_layer.hpp"

namespace caffe {

Reshaper::Reshaper(const NetGraph& graph)
    : graph_(graph),
      shapes_(graph.num_layers()),
      versions_(graph.num_layers()),
      reshapes_(graph.num_layers()) {
  for (int i = 0; i < graph.num_layers(); ++i) {
    const BuiltinLayer* layer = graph.nodes[i].layer->builtin();
    is_dynamic_.push_back(layer == nullptr || layer->traits().shapes_depend_on_data);
    Record(i);
  }
}

void Reshaper::Reshape(int layer) {
  const Node& node = graph_.nodes[layer];
  shapes_[layer].clear();
  ++reshapes_[layer];
  graph_.InLayer(layer, [&] { node.layer->RunReshape(node.bottoms, node.tops); });
  Record(layer);
}

void Reshaper::ReshapeIfNeeded(int layer) {
  if (!IsUpToDate(layer)) Reshape(layer);
}

std::uint64_t Reshaper::CountReshapes(LayerSpan span) const {
  return std::accumulate(reshapes_.begin() + span.first, reshapes_.begin() + span.last + 1,
                         std::uint64_t{0});
}

bool Reshaper::IsUpToDate(int layer) const {
  if (is_dynamic_[layer] || shapes_[layer].empty()) return false;
  if (VersionOfValues(layer) != versions_[layer]) return false;
  auto shape = shapes_[layer].begin();
  const auto is_unchanged = [&](const BlobBase* blob) {
    return blob->variable().shape() == *shape++;
  };
  const Node& node = graph_.nodes[layer];
  const auto shares_bottom = [&](const BlobBase* top) {
    return top->variable().data().SharesWith(node.bottoms[0]->variable().data());
  };
  return std::ranges::all_of(node.bottoms, is_unchanged) &&
         std::ranges::all_of(node.tops, is_unchanged) &&
         (!node.layer->builtin()->traits().shares_bottom ||
          std::ranges::all_of(node.tops, shares_bottom));
}

std::uint64_t Reshaper::VersionOfValues(int layer) const {
  const Node& node = graph_.nodes[layer];
  std::uint64_t newest = 0;
  const auto note = [&](const Variable& blob) { newest = std::max(newest, blob.data().version()); };
  for (const BlobBase* blob : node.bottoms) {
    if (blob->variable().is_folded()) note(blob->variable());
  }
  const BuiltinLayer* const builtin = node.layer->builtin();
  for (int i = 0; builtin != nullptr && builtin->is_folded() && i < builtin->num_params(); ++i) {
    note(builtin->param(i));
  }
  return newest;
}

void Reshaper::Record(int layer) {
  versions_[layer] = VersionOfValues(layer);
  const Node& node = graph_.nodes[layer];
  for (const BlobBase* blob : node.bottoms) shapes_[layer].push_back(blob->variable().shape());
  for (const BlobBase* blob : node.tops) shapes_[layer].push_back(blob->variable().shape());
}

}  // namespace caffe
