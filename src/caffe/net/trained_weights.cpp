#include "caffe/net/trained_weights.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/core/scaled_bytes.hpp"
#include "caffe/core/transfer.hpp"
#include "caffe/io/fork_spellings.hpp"
#include "caffe/io/int8_blobs.hpp"
#include "caffe/io/proto_files.hpp"
#include "caffe/io/weights.hpp"
#include "caffe/net/named_tensors.hpp"
#include "caffe/onnx/import.hpp"

namespace caffe {
namespace {

/// Hands out each layer that has parameters once, by name. Namesakes come in order.
class LayersByName {
 public:
  explicit LayersByName(const NetGraph& graph) {
    for (int i = 0; i < graph.num_layers(); ++i) {
      if (graph.nodes[i].layer->num_params() > 0) layers_.emplace(graph.layer_names[i], i);
    }
  }

  std::optional<int> Take(std::string_view name) {
    const auto found = layers_.lower_bound(name);
    if (found == layers_.end() || found->first != name) return std::nullopt;
    return layers_.extract(found).mapped();
  }

 private:
  std::multimap<std::string_view, int> layers_;
};

/// For each parameter of a net, its stored values or null.
using StoredParams = std::vector<const BlobProto*>;

[[noreturn]] void ThrowParamCountMismatch(int own, int offered) {
  throw ConfigError(
      "has {} parameters, but the trained layer of that name has {}. To start this layer afresh, "
      "rename it.",
      own, offered);
}

[[noreturn]] void ThrowParamShapeMismatch(int index, const Shape& own, const Shape& offered) {
  throw ConfigError(
      "parameter {} is {}, but that of the trained layer of that name is {}. To start this layer "
      "afresh, rename it.",
      index, own, offered);
}

/// Found here, before any parameter has been overwritten.
void RequireAllValues(const BlobProto& blob, int index, const Shape& shape) {
  if (blob.has_int8_data()) return RequireAllScaledBytes(blob);
  const int values = blob.double_data().empty() ? blob.data_size() : blob.double_data_size();
  const int diffs = blob.double_diff().empty() ? blob.diff_size() : blob.double_diff_size();
  if (values != shape.count() || (diffs != 0 && diffs != values)) {
    throw ConfigError(
        "the trained parameter {} is damaged: it is {}, but has {} values and {} diffs", index,
        shape, values, diffs);
  }
}

void MatchLayer(const LayerParameter& trained, const NetGraph& graph, int layer,
                StoredParams& stored) {
  const Node& node = graph.nodes[layer];
  const int count = node.layer->num_params();
  if (trained.blobs(0).has_int8_data() && node.layer->layer_param().phase() == TRAIN) {
    throw ConfigError(
        "the weights are int8, and such a model cannot be trained. Start from those in floating "
        "point, and then quantize again.");
  }
  if (trained.blobs_size() > count) ThrowParamCountMismatch(count, trained.blobs_size());
  for (int index = 0; index < count; ++index) {
    const int position = node.first_param + index;
    if (index >= trained.blobs_size() || io::IsOmitted(trained.blobs(index))) {
      if (graph.params.owners[position] < 0) ThrowParamCountMismatch(count, index);
      continue;
    }
    const BlobProto& blob = trained.blobs(index);
    const Shape& shape = graph.params.all[position]->shape();
    // Some forks store BN's 1xCx1x1 parameters as 1xC.
    const bool is_short_form =
        node.layer->layer_param().type() == "BN" && ShapeMatches(blob, {1, shape.count()});
    if (!is_short_form && !ShapeMatches(blob, shape)) {
      ThrowParamShapeMismatch(index, shape, ShapeOf(blob));
    }
    RequireAllValues(blob, index, shape);
    stored[position] = &blob;
  }
}

/// NVIDIA's fork stores BatchNorm's statistics themselves, with a weight of 0. In Caffe that weight
/// comes only with sums of 0, and would make any others count as such.
void WeighPlainStatistics(const LayerBase& layer) {
  if (layer.layer_param().type() != "BatchNorm") return;
  const auto is_zero = [&](int index) {
    const Tensor values = layer.param(index).variable().data().ReadHost();
    return WithRealType(values.type(), [&]<typename T>(T) {
      return std::ranges::all_of(values.host<T>(), [](T value) { return value == 0; });
    });
  };
  if (!is_zero(2) || (is_zero(0) && is_zero(1))) return;
  Array& weight = layer.param(2).variable().data();
  Fill(Context::Host(weight.type()), weight.WriteHost(), 1);
}

/// Returns whether any parameter loads. Changes nothing if a layer does not fit.
bool LoadInto(const NetParameter& weights, FilledParams& net) {
  const NetGraph& graph = net.graph();
  StoredParams stored(graph.params.all.size());
  LayersByName layers(graph);
  std::vector<int> matched;
  for (const LayerParameter& trained : weights.layer()) {
    if (trained.blobs_size() == 0) continue;
    if (const std::optional<int> layer = layers.Take(trained.name())) {
      graph.InLayer(*layer, [&] { MatchLayer(trained, graph, *layer, stored); });
      matched.push_back(*layer);
    }
  }

  std::ranges::sort(matched);
  for (const int layer : matched) {
    const Node& node = graph.nodes[layer];
    for (int index = 0; index < node.layer->num_params(); ++index) {
      const BlobProto* blob = stored[node.first_param + index];
      if (blob == nullptr) continue;
      graph.InLayer(layer, [&] { ReadValues(*blob, node.layer->param(index).variable()); });
      net.Mark(node.first_param + index);
    }
    WeighPlainStatistics(*node.layer);
  }
  return std::ranges::count(stored, nullptr) < std::ssize(stored);
}

void LoadMessage(const NetParameter& weights, std::span<FilledParams> nets) {
  bool loads = false;
  for (FilledParams& net : nets) loads = LoadInto(weights, net) || loads;
  const std::vector<std::string> needed = FilledParams(nets.front().graph()).UnfilledLayers();
  if (loads || needed.empty()) return;
  std::vector<std::string> offered;
  for (const LayerParameter& trained : weights.layer()) {
    if (trained.blobs_size() > 0) offered.push_back(trained.name());
  }
  throw ConfigError(
      "no parameter loads: weights are matched by layer name, and these are for {}, while the "
      "net needs {}. Check that the weights belong to this net.",
      offered.empty() ? "no layer" : QuoteSome(offered), QuoteSome(needed));
}

void LoadTensors(io::SafetensorsReader& file, std::span<FilledParams> nets) {
  bool loads = false;
  for (FilledParams& net : nets)
    loads = LoadInto(WeightsOfTensors(file, net.graph()), net) || loads;
  const std::vector<std::string> needed = TensorsNeededBy(nets.front().graph());
  if (loads || needed.empty()) return;
  throw ConfigError(
      R"(no parameter loads: the net needs tensors such as "{}", while the file has {}. )"
      "Check that the weights belong to this net.",
      needed.front(),
      file.entries().empty() ? "none"
                             : fmt::format(R"(such as "{}")", file.entries().begin()->first));
}

/// Calls `action(source, layer)` for each layer of `graph` that has a namesake in `owner`.
template <typename Action>
void ForEachNamesake(const NetGraph& owner, const NetGraph& graph, const Action& action) {
  LayersByName layers(graph);
  for (int i = 0; i < owner.num_layers(); ++i) {
    const LayerBase& source = *owner.nodes[i].layer;
    if (source.num_params() == 0) continue;
    if (const std::optional<int> layer = layers.Take(owner.layer_names[i])) action(source, *layer);
  }
}

void ShareLayer(const LayerBase& source, const NetGraph& graph, int layer) {
  const Node& node = graph.nodes[layer];
  if (source.num_params() != node.layer->num_params()) {
    ThrowParamCountMismatch(node.layer->num_params(), source.num_params());
  }
  for (int index = 0; index < source.num_params(); ++index) {
    const int position = node.first_param + index;
    const Variable& trained = source.param(index).variable();
    const Shape& shape = graph.params.all[position]->shape();
    if (shape != trained.shape()) ThrowParamShapeMismatch(index, shape, trained.shape());
    graph.params.learnable[graph.params.learnable_ids[position]]->data().Share(trained.data());
  }
}

}  // namespace

void LoadWeights(const NetParameter& weights, const NetGraph& graph) {
  FilledParams net(graph);
  LoadMessage(weights, {&net, 1});
  net.Judge("the given message", Unfilled::kWarn);
}

void LoadWeightsFiles(const std::vector<std::string>& paths, const NetGraph& graph,
                      Unfilled response) {
  FilledParams net(graph);
  for (const std::string& path : paths) LoadWeightsFile(path, {&net, 1});
  net.Judge(fmt::to_string(fmt::join(paths, " or ")), response);
}

void LoadWeightsFile(const std::string& path, std::span<FilledParams> nets) {
  if (io::IsSafetensorsPath(path)) {
    io::SafetensorsReader file(path);
    WithContext(path, [&] { LoadTensors(file, nets); });
    return;
  }
  onnx::RefusePickle(path);
  NetParameter weights = onnx::IsOnnxPath(path) ? onnx::Import(path) : io::ReadWeights(path);
  WithContext(path, [&] {
    for (const FilledParams& net : nets) io::TranslateForkWeights(net.graph().layer_names, weights);
    LoadMessage(weights, nets);
  });
}

void MarkSharedWeights(const NetGraph& owner, FilledParams& net) {
  ForEachNamesake(owner, net.graph(), [&](const LayerBase& /*source*/, int layer) {
    const Node& node = net.graph().nodes[layer];
    for (int index = 0; index < node.layer->num_params(); ++index) {
      net.Mark(node.first_param + index);
    }
  });
}

void ShareWeights(const NetGraph& owner, const NetGraph& graph) {
  ForEachNamesake(owner, graph, [&](const LayerBase& source, int layer) {
    graph.InLayer(layer, [&] { ShareLayer(source, graph, layer); });
  });
  const ParamTable& params = graph.params;
  for (size_t position = 0; position < params.all.size(); ++position) {
    if (params.owners[position] < 0) continue;
    params.all[position]->data().Share(params.all[params.owners[position]]->data());
  }
}

NetParameter SaveWeights(const NetGraph& graph, bool with_diff) {
  NetParameter weights;
  weights.set_name(graph.name);
  if (graph.description.ByteSizeLong() > 0) *weights.mutable_description() = graph.description;
  for (const Node& node : graph.nodes) node.layer->ToProto(weights.add_layer(), with_diff);
  return weights;
}

void SaveWeightsFile(const NetGraph& graph, const std::string& path) {
  if (io::IsSafetensorsPath(path)) {
    io::WriteSafetensors(TensorsOfNet(graph), io::MetadataOf(graph.description), path);
  } else {
    io::WriteBinaryProto(io::WithInt8Blobs(SaveWeights(graph, false)), path);
  }
}

void OmitSharedParams(const NetGraph& graph, NetParameter& weights) {
  for (int i = 0; i < graph.num_layers(); ++i) {
    int position = graph.nodes[i].first_param;
    for (BlobProto& blob : *weights.mutable_layer(i)->mutable_blobs()) {
      if (graph.params.owners[position++] >= 0) blob.Clear();
    }
  }
}

void SaveWeightsHdf5(const NetGraph& graph, bool with_diff, const std::string& path) {
  NetParameter weights = SaveWeights(graph, with_diff);
  OmitSharedParams(graph, weights);
  io::WriteWeightsHdf5(weights, path, with_diff);
}

}  // namespace caffe
