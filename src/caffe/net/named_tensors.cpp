#include "caffe/net/named_tensors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "caffe/base/error.hpp"

namespace caffe {
namespace {

/// BatchNorm's parameter by which the two before it are divided.
constexpr int kStatisticsWeight = 2;

bool HoldsStatistics(const LayerBase& layer) { return layer.layer_param().type() == "BatchNorm"; }

std::string TensorName(const LayerBase& layer, int index) {
  const LayerParameter& settings = layer.layer_param();
  if (index < settings.param_size() && !settings.param(index).name().empty()) {
    return fmt::to_string(settings.param(index).name());
  }
  const std::array roles = HoldsStatistics(layer) ? std::array{"running_mean", "running_var"}
                                                  : std::array{"weight", "bias"};
  return index < std::ssize(roles) ? fmt::format("{}.{}", settings.name(), roles[index])
                                   : fmt::format("{}.{}", settings.name(), index);
}

/// The names of each layer's tensors.
std::vector<std::vector<std::string>> TensorNames(const NetGraph& graph) {
  std::vector<std::vector<std::string>> names(graph.num_layers());
  std::map<std::string, int> owners;
  for (int i = 0; i < graph.num_layers(); ++i) {
    const Node& node = graph.nodes[i];
    const int count = HoldsStatistics(*node.layer) ? kStatisticsWeight : node.layer->num_params();
    for (int index = 0; index < count; ++index) {
      const std::string& name = names[i].emplace_back(TensorName(*node.layer, index));
      const int id = graph.params.learnable_ids[node.first_param + index];
      if (owners.try_emplace(name, id).first->second != id) {
        throw ConfigError(R"({}: an earlier parameter is named "{}" too. Rename one of them.)",
                          graph.PlaceOf(i), name);
      }
    }
  }
  return names;
}

BlobProto TensorOfParam(const LayerBase& layer, int index) {
  BlobProto blob;
  WriteProto(layer.param(index).variable(), false, blob);
  if (HoldsStatistics(layer)) {
    BlobProto weight;
    WriteProto(layer.param(kStatisticsWeight).variable(), false, weight);
    for (float& sum : *blob.mutable_data()) sum = weight.data(0) == 0 ? 0 : sum / weight.data(0);
  }
  return blob;
}

/// What the names of a layer's tensors would start with: "conv1." for "conv1.weight".
std::set<std::string> TensorStems(const std::string& layer, const std::vector<std::string>& names) {
  std::set<std::string> stems = {layer + '.'};
  for (const std::string& name : names) {
    if (name.ends_with(".weight")) stems.insert(name.substr(0, name.rfind('.') + 1));
  }
  return stems;
}

/// Throws if the file has a tensor with this stem that no layer takes.
void RejectSurplusTensor(const io::SafetensorsReader& file, const std::string& stem,
                         const std::set<std::string>& taken) {
  for (auto entry = file.entries().lower_bound(stem);
       entry != file.entries().end() && entry->first.starts_with(stem); ++entry) {
    const std::string role = entry->first.substr(stem.size());
    // With a dot it is another module's, and PyTorch's counter changes no result.
    if (role.find('.') != std::string::npos || role == "num_batches_tracked") continue;
    if (taken.contains(entry->first)) continue;
    throw ConfigError(
        R"(the file has the tensor "{}" for it, which the net has no parameter for. Check the )"
        "layer's settings, such as bias_term, or rename the layer to start it afresh.",
        entry->first);
  }
}

LayerParameter WeightsOfLayer(io::SafetensorsReader& file, const NetGraph& graph, int position,
                              const std::vector<std::string>& names) {
  const Node& node = graph.nodes[position];
  LayerParameter layer;
  layer.set_name(graph.layer_names[position]);
  for (const std::string& name : names) {
    if (!file.entries().contains(name)) {
      throw ConfigError(R"(there are some of its tensors, but not "{}")", name);
    }
    const bool is_owner = graph.params.owners[node.first_param + layer.blobs_size()] < 0;
    *layer.add_blobs() = is_owner ? file.Read(name) : BlobProto();
  }
  if (HoldsStatistics(*node.layer)) {
    BlobProto& weight = *layer.add_blobs();
    weight.mutable_shape()->add_dim(1);
    weight.add_data(1);
  }
  return layer;
}

}  // namespace

io::NamedTensors TensorsOfNet(const NetGraph& graph) {
  const auto names = TensorNames(graph);
  io::NamedTensors tensors;
  for (int i = 0; i < graph.num_layers(); ++i) {
    for (int index = 0; index < std::ssize(names[i]); ++index) {
      // Layers may share a parameter in different shapes. Its owner comes first.
      tensors.try_emplace(names[i][index], TensorOfParam(*graph.nodes[i].layer, index));
    }
  }
  return tensors;
}

NetParameter WeightsOfTensors(io::SafetensorsReader& file, const NetGraph& graph) {
  const auto names = TensorNames(graph);
  const std::vector<std::string> needed = TensorsNeededBy(graph);
  const std::set<std::string> taken(needed.begin(), needed.end());
  const auto is_offered = [&](const std::string& name) { return file.entries().contains(name); };
  NetParameter weights;
  for (int i = 0; i < graph.num_layers(); ++i) {
    if (!names[i].empty() && std::ranges::none_of(names[i], is_offered)) continue;
    graph.InLayer(i, [&] {
      for (const std::string& stem : TensorStems(graph.layer_names[i], names[i])) {
        RejectSurplusTensor(file, stem, taken);
      }
      if (!names[i].empty()) *weights.add_layer() = WeightsOfLayer(file, graph, i, names[i]);
    });
  }
  return weights;
}

std::vector<std::string> TensorsNeededBy(const NetGraph& graph) {
  std::vector<std::string> needed;
  for (const std::vector<std::string>& names : TensorNames(graph)) {
    needed.insert(needed.end(), names.begin(), names.end());
  }
  return needed;
}

}  // namespace caffe
