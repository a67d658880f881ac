#include "caffe/net/named_tensors.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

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

NetParameter WeightsOfTensors(const io::NamedTensors& tensors, const NetGraph& graph) {
  const auto names = TensorNames(graph);
  const auto is_offered = [&](const std::string& name) { return tensors.contains(name); };
  NetParameter weights;
  for (int i = 0; i < graph.num_layers(); ++i) {
    if (std::ranges::none_of(names[i], is_offered)) continue;
    const Node& node = graph.nodes[i];
    LayerParameter& layer = *weights.add_layer();
    layer.set_name(graph.layer_names[i]);
    for (const std::string& name : names[i]) {
      if (!is_offered(name)) {
        throw ConfigError(R"({}: there are some of its tensors, but not "{}")", graph.PlaceOf(i),
                          name);
      }
      const bool is_owner = graph.params.owners[node.first_param + layer.blobs_size()] < 0;
      BlobProto& blob = *layer.add_blobs();
      if (is_owner) blob = tensors.at(name);
    }
    if (HoldsStatistics(*node.layer)) {
      BlobProto& weight = *layer.add_blobs();
      weight.mutable_shape()->add_dim(1);
      weight.add_data(1);
    }
  }
  const auto wanted = std::ranges::find_if(names, [](const auto& own) { return !own.empty(); });
  if (weights.layer().empty() && wanted != names.end()) {
    throw ConfigError(
        R"(no parameter loads: the net needs tensors such as "{}", while the file has {}. )"
        "Check that the weights belong to this net.",
        wanted->front(),
        tensors.empty() ? "none of floats"
                        : fmt::format(R"(such as "{}")", tensors.begin()->first));
  }
  return weights;
}

}  // namespace caffe
