#include "caffe/verify/net_comparison.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "caffe/base/text_escapes.hpp"
#include "caffe/core/transfer.hpp"
#include "caffe/layers/builtin_layer.hpp"
#include "caffe/verify/net_run.hpp"

namespace caffe::verify {
namespace {

constexpr double kInfiniteError = std::numeric_limits<double>::infinity();

std::vector<double> HostValuesOf(const Array& array) {
  const Tensor tensor = array.ReadHost();
  return WithRealType(array.type(), [&]<typename T>(T) {
    return std::vector<double>(tensor.host<T>().begin(), tensor.host<T>().end());
  });
}

bool HoldsNan(const std::vector<double>& values) {
  return std::ranges::any_of(values, [](double value) { return std::isnan(value); });
}

double LargestFiniteMagnitude(const Array& array) {
  double largest = 0;
  for (const double value : HostValuesOf(array)) {
    if (std::isfinite(value)) largest = std::max(largest, std::abs(value));
  }
  return largest;
}

/// Keeps small gradients within half's range, as the solver would.
double LossScaleToVerifyWith(const Context& ctx) {
  return ctx.precision() == Precision::kFp16 ? 256 : 1;
}

class LayerByLayerComparison {
 public:
  LayerByLayerComparison(NetRun& device, NetRun& host, const Context& ctx, Finding& finding)
      : device_(device),
        host_(host),
        graph_(device.graph()),
        finding_(finding),
        tolerance_(LayerTolerance(ctx)),
        least_scale_(ctx.precision() == Precision::kFp16 ? 0x1p-14 : 0) {}

  void Forward(int layer) {
    host_.Forward({layer, layer});
    device_.Forward({layer, layer});
    for (const int top : graph_.nodes[layer].top_ids) {
      CompareAndHandOver(layer, fmt::format("top \"{}\"", AsField(graph_.blob_names[top])),
                         graph_.blob(top).data(), host_.graph().blob(top).data());
    }
    CompareParams(layer, &Variable::data, "after the forward pass, parameter", 0);
  }

  /// Returns false if the layer has no backward pass.
  bool Backward(int layer) {
    if (!graph_.layer_need_backward[layer]) return true;
    const Node& node = graph_.nodes[layer];
    double param_scale = 0;
    for (const int top : node.top_ids) {
      param_scale = std::max(param_scale, LargestFiniteMagnitude(host_.graph().blob(top).diff()));
    }
    try {
      host_.Backward({layer, layer});
    } catch (const Error& error) {
      finding_.omission = fmt::format("The backward pass ends early: {}", error.what());
      return false;
    }
    device_.Backward({layer, layer});

    CompareParams(layer, &Variable::diff, "the gradient of parameter", param_scale);
    for (int i = 0; i < std::ssize(node.bottom_ids); ++i) {
      const int bottom = node.bottom_ids[i];
      if (!graph_.bottom_need_backward[layer][i]) continue;
      CompareAndHandOver(
          layer, fmt::format("the gradient of bottom \"{}\"", AsField(graph_.blob_names[bottom])),
          graph_.blob(bottom).diff(), host_.graph().blob(bottom).diff());
    }
    return true;
  }

 private:
  /// All of a layer's parameters share one scale. One of them may be a sum that cancels, as a mean
  /// does after BatchNorm, or a bias's gradient before it.
  void CompareParams(int layer, Array& (Variable::*part)(), std::string_view what, double scale) {
    const auto array_of = [&](const NetRun& run, int i) -> const Array& {
      return (run.graph().nodes[layer].layer->param(i).variable().*part)();
    };
    const int count = graph_.nodes[layer].layer->num_params();
    for (int i = 0; i < count; ++i) {
      scale = std::max(scale, LargestFiniteMagnitude(array_of(host_, i)));
    }
    for (int i = 0; i < count; ++i) {
      Compare(layer, fmt::format("{} {}", what, i), array_of(device_, i), array_of(host_, i),
              scale);
    }
  }

  void Compare(int layer, std::string_view what, const Array& found, const Array& expected,
               double scale = 0) {
    if (!finding_.failure.empty()) return;
    const double error = RelativeError(found, expected, std::max(scale, least_scale_));
    finding_.error = std::max(finding_.error, error);
    if (error <= tolerance_) return;
    finding_.failure = fmt::format("{}: {} {}", AsField(graph_.PlaceOf(layer)), what,
                                   Describe(found, expected, error));
  }

  std::string Describe(const Array& found, const Array& expected, double error) const {
    if (found.shape() != expected.shape()) {
      return fmt::format("is {} on the device and {} on the host", found.shape(), expected.shape());
    }
    if (HoldsNan(HostValuesOf(expected))) {
      return "holds NaN on the host, so the device cannot be checked. Check the weights, and that "
             "the net takes random inputs";
    }
    return fmt::format("is off by {:.1e} of its largest value, where {:.0e} is allowed", error,
                       tolerance_);
  }

  void CompareAndHandOver(int layer, std::string_view what, const Array& found, Array& expected) {
    Compare(layer, what, found, expected);
    if (!finding_.failure.empty()) return;
    Transfer(Context::Host(found.type()), found.ReadHost(), expected.WriteHost());
  }

  NetRun& device_;
  NetRun& host_;
  const NetGraph& graph_;
  Finding& finding_;
  double tolerance_;
  double least_scale_;  ///< Below its smallest normal number, a half has fewer digits.
};

/// The outputs; but for one that picks or counts, which rounding may change at will, its bottoms.
std::vector<int> ContinuousOutputs(const NetGraph& graph) {
  std::vector<int> blobs;
  for (const Node& node : graph.nodes) {
    const BuiltinLayer* layer = node.layer->builtin();
    const bool picks = layer != nullptr && (layer->traits().first_bottom_without_gradient == 0 ||
                                            layer->traits().shapes_depend_on_data);
    for (const int top : node.top_ids) {
      if (std::ranges::count(graph.outputs, top) == 0) continue;
      const std::vector<int> watched = picks ? node.bottom_ids : std::vector{top};
      blobs.insert(blobs.end(), watched.begin(), watched.end());
    }
  }
  return blobs;
}

/// What a whole pass leaves: outputs, and then each layer's gradients of parameters as one.
struct PassResult {
  std::string place;
  std::vector<double> values;
  bool is_gradient = false;
};

std::vector<PassResult> ResultsOfPass(const NetGraph& graph, bool with_gradients) {
  std::vector<PassResult> results;
  for (const int blob : ContinuousOutputs(graph)) {
    results.push_back({fmt::format("blob \"{}\"", AsField(graph.blob_names[blob])),
                       HostValuesOf(graph.blob(blob).data())});
  }
  for (int layer = graph.num_layers() - 1; layer >= 0 && with_gradients; --layer) {
    PassResult result{AsField(graph.PlaceOf(layer)) + ": the gradient of its parameters", {}, true};
    for (int i = 0; i < graph.nodes[layer].layer->num_params(); ++i) {
      const std::vector values = HostValuesOf(graph.nodes[layer].layer->param(i).variable().diff());
      result.values.insert(result.values.end(), values.begin(), values.end());
    }
    results.push_back(std::move(result));
  }
  return results;
}

std::vector<PassResult> RunAsPlanned(const NetMaker& make_net, const Context& ctx,
                                     double loss_scale, bool with_gradients) {
  NetRun run(make_net, ctx);
  std::vector<std::string> kept;
  for (const int blob : ContinuousOutputs(run.graph())) {
    kept.push_back(run.graph().blob_names[blob]);
  }
  run.impl().KeepOnly(kept);
  run.Forward(run.graph().all_layers());
  if (with_gradients) {
    run.SeedGradients(loss_scale);
    run.Backward(run.graph().all_layers());
  }
  return ResultsOfPass(run.graph(), with_gradients);
}

/// In the Euclidean norm, which a few tipped rectifiers hardly move.
double RelativeDistance(const std::vector<double>& found, const std::vector<double>& expected) {
  if (found.size() != expected.size()) return kInfiniteError;
  double distance = 0;
  double norm = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    // A mask's infinities are right if they agree, and have no size to count.
    if (std::isinf(expected[i]) && found[i] == expected[i]) continue;
    distance += (found[i] - expected[i]) * (found[i] - expected[i]);
    norm += expected[i] * expected[i];
  }
  if (distance == 0) return 0;
  return std::isnan(distance / norm) ? kInfiniteError : std::sqrt(distance / norm);
}

/// Returns the failure, if any.
std::string CompareAsPlanned(const NetMaker& make_net, const Context& ctx,
                             const std::vector<PassResult>& unfused, bool with_gradients) {
  constexpr double kLeewayOverUnfused = 4;
  const double loss_scale = LossScaleToVerifyWith(ctx);
  const std::vector<PassResult> expected =
      RunAsPlanned(make_net, Context::Host(ctx.real_type()), loss_scale, with_gradients);
  const std::vector<PassResult> fused = RunAsPlanned(make_net, ctx, loss_scale, with_gradients);
  for (size_t i = 0; i < expected.size(); ++i) {
    // An error of e tips about e of the rectifiers, each of which changes its gradient wholly.
    const double least =
        expected[i].is_gradient ? std::sqrt(LayerTolerance(ctx)) : LayerTolerance(ctx);
    const double tolerance = std::max(
        least, kLeewayOverUnfused * RelativeDistance(unfused[i].values, expected[i].values));
    const double distance = RelativeDistance(fused[i].values, expected[i].values);
    if (HoldsNan(fused[i].values) || HoldsNan(expected[i].values)) {
      return fmt::format("{} holds NaN, but only when the net runs as planned", expected[i].place);
    }
    if (distance <= tolerance) continue;
    return fmt::format(
        "{} is off by {:.1e} of its norm, where {:.0e} is allowed, but only when layers are fused. "
        "CAFFE_DISABLE_PASSES can tell which pass is at fault",
        expected[i].place, distance, tolerance);
  }
  return "";
}

}  // namespace

double LayerTolerance(const Context& ctx) {
  if (ctx.real_type() == DataType::kDouble) return 1e-11;
  switch (ctx.precision()) {
    case Precision::kTf32:
      return 2e-3;
    case Precision::kBf16:
      return 2e-2;
    case Precision::kFp16:
      return 3e-3;
    case Precision::kFp32:
      break;
  }
  return 5e-5;
}

double RelativeError(const Array& found, const Array& expected, double least_scale) {
  if (found.shape() != expected.shape()) return kInfiniteError;
  const std::vector<double> values = HostValuesOf(found);
  const std::vector<double> wanted = HostValuesOf(expected);
  double largest = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    if (values[i] == wanted[i]) continue;
    const double difference = std::abs(values[i] - wanted[i]);
    if (std::isnan(difference)) return kInfiniteError;
    largest = std::max(largest, difference);
  }
  return largest == 0 ? 0 : largest / std::max(LargestFiniteMagnitude(expected), least_scale);
}

Finding CompareNetWithHost(const NetMaker& make_net, const Context& ctx,
                           const ProgressReport& report) {
  constexpr double kParts = 3;  // Forward, backward, and as planned.
  Finding finding;
  std::vector<PassResult> unfused;
  bool has_gradients = true;
  {
    NetRun device(make_net, ctx);
    NetRun host(make_net, Context::Host(ctx.real_type()));
    const NetGraph& graph = device.graph();
    const int layers = graph.num_layers();
    LayerByLayerComparison comparison(device, host, ctx, finding);
    int steps = 0;
    const auto announce = [&](int layer) {
      if (report) report(steps++ / kParts / layers, AsField(graph.layer_names[layer]));
    };
    for (int layer = 0; layer < layers; ++layer) {
      announce(layer);
      comparison.Forward(layer);
      if (!finding.failure.empty()) return finding;
    }
    for (const NetRun* run : {&device, &host}) run->SeedGradients(LossScaleToVerifyWith(ctx));
    for (int layer = layers - 1; layer >= 0 && has_gradients; --layer) {
      announce(layer);
      has_gradients = comparison.Backward(layer);
      if (!finding.failure.empty()) return finding;
    }
    // One layer and its inputs have nothing to plan.
    if (layers <= 2) return finding;
    unfused = ResultsOfPass(graph, has_gradients);
  }
  if (report) report(2 / kParts, "as planned");
  finding.failure = CompareAsPlanned(make_net, ctx, unfused, has_gradients);
  return finding;
}

}  // namespace caffe::verify
