#include "caffe/solver/layer_progress.hpp"

#include <glog/logging.h>

#include <deque>
#include <map>
#include <string>
#include <utility>

#include "caffe/layers/builtin_layer.hpp"

namespace caffe {
namespace {

/// Calls `visit(net, graph, layer, builtin)` for every layer that is built in.
template <typename Visit>
void ForEachBuiltinLayer(std::span<NetImpl* const> nets, const Visit& visit) {
  for (int net = 0; net < std::ssize(nets); ++net) {
    const NetGraph& graph = nets[net]->graph();
    for (int layer = 0; layer < graph.num_layers(); ++layer) {
      BuiltinLayer* const builtin = graph.nodes[layer].layer->builtin();
      if (builtin != nullptr) visit(net, graph, layer, *builtin);
    }
  }
}

}  // namespace

void SaveLayerProgress(std::span<NetImpl* const> nets, SolverState& state) {
  ForEachBuiltinLayer(nets, [&](int net, const NetGraph& graph, int layer, BuiltinLayer& builtin) {
    const std::vector<std::uint64_t> counters = builtin.SaveProgress();
    if (counters.empty()) return;
    LayerProgress& record = *state.add_progress();
    record.set_net(net);
    record.set_layer(graph.layer_names[layer]);
    record.mutable_counters()->Add(counters.begin(), counters.end());
  });
}

void RestoreLayerProgress(std::span<NetImpl* const> nets, const SolverState& state, int rank) {
  // Names may repeat in a net; such layers take their records in order.
  std::map<std::pair<int, std::string>, std::deque<const LayerProgress*>> records;
  const int saved_rank = rank < state.solver_count() ? rank : 0;
  for (const LayerProgress& record : state.progress()) {
    if (record.rank() == saved_rank) records[{record.net(), record.layer()}].push_back(&record);
  }
  ForEachBuiltinLayer(nets, [&](int net, const NetGraph& graph, int layer, BuiltinLayer& builtin) {
    std::deque<const LayerProgress*>& queue = records[{net, graph.layer_names[layer]}];
    if (queue.empty()) return;
    const auto& counters = queue.front()->counters();
    queue.pop_front();
    try {
      builtin.RestoreProgress({counters.data(), static_cast<size_t>(counters.size())});
    } catch (const ConfigError& error) {
      LOG(WARNING) << graph.PlaceOf(layer) << " starts afresh: " << error.what();
    }
  });
}

}  // namespace caffe
