#include "caffe/net/observers.hpp"

#include <fmt/format.h>
#include <glog/logging.h>

#include <algorithm>
#include <cmath>
#include <string>
#include <string_view>
#include <utility>

namespace caffe {
namespace {

double MeanMagnitude(const Array& values) {
  const Tensor tensor = values.ReadHost();
  double sum = 0;
  WithRealType(values.type(), [&]<typename T>(T) {
    for (const T value : tensor.host<T>()) sum += std::abs(value);
  });
  return sum / static_cast<double>(std::max<Index>(values.count(), 1));
}

void LogMagnitude(std::string_view pass, const std::string& layer, std::string_view kind,
                  const std::string& blob, std::string_view part, const Array& values) {
  LOG(INFO) << fmt::format("    [{}] Layer {}, {} blob {} {}: {:g}", pass, layer, kind, blob, part,
                           MeanMagnitude(values));
}

void LogForwardValues(const NetGraph& graph, int layer) {
  const Node& node = graph.nodes[layer];
  const std::string& name = graph.layer_names[layer];
  for (const int id : node.top_ids) {
    LogMagnitude("Forward", name, "top", graph.blob_names[id], "data", graph.blob(id).data());
  }
  for (int index = 0; index < node.layer->num_params(); ++index) {
    LogMagnitude("Forward", name, "param", graph.params.display_names[node.first_param + index],
                 "data", node.layer->param(index).variable().data());
  }
}

void LogBackwardValues(const NetGraph& graph, int layer) {
  if (!graph.layer_need_backward[layer]) return;
  const Node& node = graph.nodes[layer];
  const std::string& name = graph.layer_names[layer];
  for (size_t bottom = 0; bottom < node.bottom_ids.size(); ++bottom) {
    if (!graph.bottom_need_backward[layer][bottom]) continue;
    const int id = node.bottom_ids[bottom];
    LogMagnitude("Backward", name, "bottom", graph.blob_names[id], "diff", graph.blob(id).diff());
  }
  for (int index = 0; index < node.layer->num_params(); ++index) {
    if (!node.layer->param_propagate_down(index)) continue;
    LogMagnitude("Backward", name, "param", std::to_string(index), "diff",
                 node.layer->param(index).variable().diff());
  }
}

}  // namespace

void Observers::Add(Moment moment, Callback callback) {
  callbacks_[static_cast<size_t>(moment)].push_back(std::move(callback));
  has_callbacks_ = true;
}

void Observers::Notify(Moment moment, int layer) const {
  if (!any()) return;
  if (debug_info_ && moment == Moment::kAfterForward) LogForwardValues(graph_, layer);
  if (debug_info_ && moment == Moment::kAfterBackward) LogBackwardValues(graph_, layer);
  // A copy, as a callback may add another.
  const std::vector<Callback> callbacks = callbacks_[static_cast<size_t>(moment)];
  for (const Callback& callback : callbacks) callback(layer);
}

}  // namespace caffe
