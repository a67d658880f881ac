#include "caffe/net/blob_uses.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace caffe {

BlobUses::BlobUses(const NetGraph& graph, std::vector<bool> wanted)
    : roots_(graph.num_blobs()),
      data_(graph.num_blobs()),
      keeps_diff_(std::move(wanted)),
      first_writers_(graph.num_blobs(), -1),
      last_gradient_writers_(graph.num_blobs(), -1) {
  std::iota(roots_.begin(), roots_.end(), 0);
  for (const int blob : graph.outputs) keeps_diff_[blob] = true;
  for (const LossTerm& term : graph.loss_terms) keeps_diff_[term.blob] = true;
  for (int layer = 0; layer < graph.num_layers(); ++layer) Note(graph, layer);
  for (int blob = 0; blob < graph.num_blobs(); ++blob) {
    ids_[graph.blobs[blob].get()] = blob;
    if (keeps_diff_[blob]) data_[roots_[blob]].is_kept = true;
  }
}

void BlobUses::Note(const NetGraph& graph, int layer) {
  const Node& node = graph.nodes[layer];
  const BuiltinLayer* const builtin = node.layer->builtin();
  const LayerTraits traits = builtin != nullptr ? builtin->traits() : LayerTraits();
  // A source need not write its tops on every pass, and a layer that no stage holds may keep
  // anything.
  const bool is_folded = builtin != nullptr && builtin->is_folded();
  const bool keeps =
      node.bottoms.empty() || builtin == nullptr || traits.shapes_depend_on_data || is_folded;
  const bool runs_backward = graph.layer_need_backward[layer];
  const auto note = [&](int blob, bool is_read_in_backward) -> DataUse& {
    DataUse& data = data_[roots_[blob]];
    if (keeps) keeps_diff_[blob] = true;
    if (runs_backward && is_read_in_backward && data.backward_reader < 0)
      data.backward_reader = layer;
    return data;
  };
  for (size_t i = 0; !is_folded && i < node.bottom_ids.size(); ++i) {
    const int blob = node.bottom_ids[i];
    note(blob, traits.backward_reads_bottoms).last_read = layer;
    if (runs_backward && graph.bottom_need_backward[layer][i]) last_gradient_writers_[blob] = layer;
  }
  for (const int blob : node.top_ids) {
    if (traits.shares_bottom) roots_[blob] = roots_[node.bottom_ids[0]];
    DataUse& data = note(blob, traits.backward_reads_tops);
    if (!traits.shares_bottom) data.last_write = layer;
    if (first_writers_[blob] < 0) first_writers_[blob] = layer;
  }
}

bool BlobUses::keeps_all() const { return std::ranges::count(keeps_diff_, false) == 0; }

BlobUse BlobUses::Of(const BlobBase& blob, int last_layer) const {
  const int id = ids_.at(&blob);
  const DataUse& data = data_[roots_[id]];
  return {.keeps_data = data.is_kept,
          .is_read_later = data.last_read > last_layer,
          .is_overwritten_later = data.last_write > last_layer,
          .backward_reader = data.backward_reader,
          .keeps_diff = keeps_diff_[id],
          .first_writer = first_writers_[id],
          .last_gradient_writer = last_gradient_writers_[id]};
}

}  // namespace caffe
