#include "caffe/net/graph.hpp"

#include <fmt/format.h>
#include <glog/logging.h>

#include <algorithm>
#include <set>
#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/base/suggest.hpp"
#include "caffe/io/input_files.hpp"
#include "caffe/io/upgrade.hpp"
#include "caffe/layers/builtin_layer.hpp"
#include "caffe/layers/data/paired_layers.hpp"
#include "caffe/layers/settings/check.hpp"
#include "caffe/net/backward_analysis.hpp"
#include "caffe/net/implied_settings.hpp"
#include "caffe/net/param_sharing.hpp"
#include "caffe/net/splits.hpp"
#include "caffe/net/state_filter.hpp"

namespace caffe {
namespace {

std::string PlaceOfLayer(const std::string& source, const LayerParameter& settings) {
  return fmt::format("{}{}layer \"{}\" ({})", source, source.empty() ? "" : ": ", settings.name(),
                     settings.type());
}

/// Adds layers to a graph one by one.
class GraphBuilder {
 public:
  GraphBuilder(const NetParts& parts, NetGraph& graph) : parts_(parts), graph_(graph) {}

  void AddLayer(const LayerParameter& settings) {
    Node& node = graph_.nodes.emplace_back();
    graph_.layer_index[settings.name()] = graph_.num_layers() - 1;
    graph_.layer_names.push_back(settings.name());
    node.layer = parts_.make_layer(settings);
    // What a user's layer reads is its own affair.
    const BuiltinLayer* const builtin = node.layer->builtin();
    if (builtin != nullptr ? !builtin->traits().is_plugin : settings.type() == "MemoryData") {
      CheckLayerSettings(settings);
    }
    WireBottoms(settings, node);
    WireTops(settings, node);
    node.layer->RunSetUp(node.bottoms, node.tops);

    node.first_param = static_cast<int>(graph_.params.all.size());
    AddLayerParams(*node.layer, graph_.params);
    for (int top = 0; top < std::ssize(node.top_ids); ++top) {
      const int id = node.top_ids[top];
      const double weight = node.layer->loss_weight(top);
      graph_.blob_loss_weights[id] = weight;
      if (weight != 0) {
        graph_.loss_terms.push_back({graph_.num_layers() - 1, id, weight, &graph_.blob(id)});
      }
      if (settings.type() == "Input") graph_.inputs.push_back(id);
      VLOG(1) << settings.name() << " -> " << graph_.blob_names[id] << ": "
              << node.tops[top]->shape_string();
    }
  }

  void Finish() {
    std::vector<LayerBase*> layers;
    for (const Node& node : graph_.nodes) layers.push_back(node.layer.get());
    KeepPairedLayersInStep(layers);
    for (const std::string& name : unread_) graph_.outputs.push_back(graph_.blob_index.at(name));
  }

 private:
  void WireBottoms(const LayerParameter& settings, Node& node) {
    if (settings.propagate_down_size() > 0 &&
        settings.propagate_down_size() != settings.bottom_size()) {
      throw ConfigError("has {} bottoms but {} propagate_down values. Give one for each, or none.",
                        settings.bottom_size(), settings.propagate_down_size());
    }
    for (const std::string& name : settings.bottom()) {
      if (unread_.erase(name) == 0) {
        throw ConfigError("bottom \"{}\" is not a top of any earlier layer in phase {}.{}", name,
                          Phase_Name(graph_.phase), DidYouMean(name, graph_.blob_names));
      }
      const int id = graph_.blob_index.at(name);
      node.bottom_ids.push_back(id);
      node.bottoms.push_back(graph_.blobs[id].get());
    }
  }

  void WireTops(const LayerParameter& settings, Node& node) {
    const auto add_top = [&](int id) {
      node.top_ids.push_back(id);
      node.tops.push_back(graph_.blobs[id].get());
    };
    for (int top = 0; top < settings.top_size(); ++top) {
      const std::string& name = settings.top(top);
      const bool in_place = top < settings.bottom_size() && settings.bottom(top) == name;
      if (!in_place && graph_.blob_index.contains(name)) {
        throw ConfigError(
            "top \"{}\" exists already. Give it a new name: a layer may overwrite only its own "
            "bottom, and only if no other layer reads that.",
            name);
      }
      add_top(in_place ? node.bottom_ids[top] : AddBlob(name));
      unread_.insert(name);
    }
    if (!node.layer->AutoTopBlobs()) return;
    const int needed = std::max(node.layer->MinTopBlobs(), node.layer->ExactNumTopBlobs());
    while (std::ssize(node.tops) < needed) add_top(AddBlob("(automatic)"));
  }

  int AddBlob(const std::string& name) {
    const int id = graph_.num_blobs();
    graph_.blobs.push_back(parts_.make_blob());
    graph_.blob_names.push_back(name);
    graph_.blob_index[name] = id;
    graph_.blob_loss_weights.push_back(0);
    return id;
  }

  const NetParts& parts_;
  NetGraph& graph_;
  std::set<std::string> unread_;
};

/// Rewrites a definition into exactly the layers that the graph will have.
void ResolveLayers(NetParameter& definition, const NetParts& parts) {
  io::UpgradeNet(definition);
  ShareClassNames(definition);
  FilterLayers(definition);
  ShapeOpenInputs(definition);
  if (parts.is_builtin("SigmoidCrossEntropyLoss")) BalanceEdgeLosses(definition);
  AlignCrops(definition);
  InsertSplits(definition);
  for (LayerParameter& settings : *definition.mutable_layer()) {
    if (!settings.has_phase()) settings.set_phase(definition.state().phase());
    io::RequireNotInputOf(settings.hdf5_output_param().file_name(), definition);
  }
}

}  // namespace

std::string NetGraph::PlaceOf(int layer) const {
  return PlaceOfLayer(source, nodes[layer].layer->layer_param());
}

NetGraph BuildGraph(NetParameter definition, const NetParts& parts, const std::string& source) {
  if (source.empty()) {
    ResolveLayers(definition, parts);
  } else {
    WithContext(source, [&] { ResolveLayers(definition, parts); });
  }

  NetGraph graph;
  graph.name = definition.name();
  graph.source = source;
  graph.description = definition.description();
  graph.phase = definition.state().phase();
  GraphBuilder builder(parts, graph);
  for (const LayerParameter& settings : definition.layer()) {
    WithContext(PlaceOfLayer(source, settings), [&] { builder.AddLayer(settings); });
  }
  builder.Finish();
  AnalyzeBackward(definition, graph);
  return graph;
}

}  // namespace caffe
