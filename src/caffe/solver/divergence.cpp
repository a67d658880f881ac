#include "caffe/solver/divergence.hpp"

#include <algorithm>
#include <climits>
#include <cmath>

#include "caffe/core/transfer.hpp"
#include "caffe/layers/builtin_layer.hpp"

namespace caffe {
namespace {

/// Leaves no copy of the array on the host, which may have less memory than the device.
bool IsFiniteThroughout(const Context& ctx, const Array& values) {
  const Tensor copy = Context::Host(values.type()).Allocate({values.count()}, values.type());
  const Tensor source = values.Read(ctx, values.format(ctx));
  Transfer(ctx, source, copy.Reshaped(source.shape()));
  return WithRealType(copy.type(), [&]<typename T>(T) {
    return std::ranges::all_of(copy.host<T>(), [](T value) { return std::isfinite(value); });
  });
}

/// Running statistics do not count: they follow a bad bottom, and do not cause a bad top.
std::string BlameParameters(const Context& ctx, LayerBase& layer) {
  const BuiltinLayer* builtin = layer.builtin();
  const int learnt = builtin != nullptr ? builtin->traits().first_param_without_gradient : INT_MAX;
  for (int index = 0; index < std::min(learnt, layer.num_params()); ++index) {
    if (!IsFiniteThroughout(ctx, layer.param(index).variable().data())) {
      return fmt::format(", whose parameter {} is not finite either", index);
    }
  }
  return "";
}

}  // namespace

NetPosition::NetPosition(const NetGraph& graph) : counters_(graph.num_layers()) {
  for (int i = 0; i < graph.num_layers(); ++i) {
    const BuiltinLayer* layer = graph.nodes[i].layer->builtin();
    if (layer != nullptr) counters_[i] = layer->SaveProgress();
  }
}

void NetPosition::Restore(const NetGraph& graph) const {
  for (int i = 0; i < std::ssize(counters_); ++i) {
    BuiltinLayer* layer = graph.nodes[i].layer->builtin();
    try {
      if (layer != nullptr) layer->RestoreProgress(counters_[i]);
    } catch (const ConfigError&) {  // NOLINT(bugprone-empty-catch): it was reshaped, and goes on.
    }
  }
}

std::optional<std::string> FindFirstNonFiniteBlob(Context ctx, NetImpl& net, bool keep_batch) {
  const NetGraph& graph = net.graph();
  ctx.backward_follows = false;
  for (int i = 0; i < graph.num_layers(); ++i) {
    const Node& node = graph.nodes[i];
    if (!keep_batch || !node.bottoms.empty()) net.Forward(ctx, {i, i});
    for (const int top : node.top_ids) {
      if (IsFiniteThroughout(ctx, graph.blob(top).data())) continue;
      return fmt::format("\"{}\", from {}{}", graph.blob_names[top], graph.PlaceOf(i),
                         BlameParameters(ctx, *node.layer));
    }
  }
  return std::nullopt;
}

}  // namespace caffe
