#include "caffe/net/splits.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace caffe {
namespace {

/// The `bottom` entries that read one top.
using Readers = std::vector<std::string*>;

/// Indexed by layer, then by top. Unknown bottoms are left for the wiring to report.
std::vector<std::vector<Readers>> FindReaders(NetParameter& net) {
  std::vector<std::vector<Readers>> readers(net.layer_size());
  std::unordered_map<std::string, Readers*> of_last_writer;
  for (int i = 0; i < net.layer_size(); ++i) {
    LayerParameter& layer = *net.mutable_layer(i);
    for (std::string& bottom : *layer.mutable_bottom()) {
      const auto found = of_last_writer.find(bottom);
      if (found != of_last_writer.end()) found->second->push_back(&bottom);
    }
    readers[i].resize(layer.top_size());
    for (int top = 0; top < layer.top_size(); ++top) {
      of_last_writer[layer.top(top)] = &readers[i][top];
    }
  }
  return readers;
}

float LossWeightOf(const LayerParameter& layer, int top) {
  return top < layer.loss_weight_size() ? layer.loss_weight(top) : 0.0F;
}

/// Points `readers` at the tops of the new layer, and moves the top's loss weight to it.
LayerParameter SplitTop(LayerParameter& writer, int top, const Readers& readers) {
  LayerParameter split;
  split.set_name(fmt::format("{}_{}_{}_split", writer.top(top), writer.name(), top));
  split.set_type("Split");
  split.add_bottom(writer.top(top));
  const auto add_top = [&]() -> const std::string& {
    split.add_top(fmt::format("{}_{}", split.name(), split.top_size()));
    return *split.top().rbegin();
  };

  const float loss_weight = LossWeightOf(writer, top);
  if (loss_weight != 0) add_top();
  for (std::string* bottom : readers) *bottom = add_top();
  if (loss_weight != 0) {
    split.mutable_loss_weight()->Resize(split.top_size(), 0.0F);
    split.set_loss_weight(0, loss_weight);
    writer.set_loss_weight(top, 0.0F);
    if (std::ranges::count(writer.loss_weight(), 0.0F) == writer.loss_weight_size()) {
      writer.clear_loss_weight();
    }
  }
  return split;
}

}  // namespace

void InsertSplits(NetParameter& net) {
  const std::vector<std::vector<Readers>> readers = FindReaders(net);
  google::protobuf::RepeatedPtrField<LayerParameter> layers;
  for (int i = 0; i < net.layer_size(); ++i) {
    LayerParameter& layer = *layers.Add();
    layer = std::move(*net.mutable_layer(i));
    for (int top = 0; top < layer.top_size(); ++top) {
      const size_t uses = readers[i][top].size() + (LossWeightOf(layer, top) != 0 ? 1 : 0);
      if (uses > 1) layers.Add(SplitTop(layer, top, readers[i][top]));
    }
  }
  net.mutable_layer()->Swap(&layers);
}

}  // namespace caffe
