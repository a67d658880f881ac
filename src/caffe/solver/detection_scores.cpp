#include "caffe/solver/detection_scores.hpp"

#include <glog/logging.h>

#include <algorithm>

#include "caffe/base/error.hpp"
#include "caffe/core/variable.hpp"

namespace caffe {

ops::PrecisionAverage ParseApVersion(const std::string& name) {
  if (name == "Integral") return ops::PrecisionAverage::kIntegral;
  if (name == "MaxIntegral") return ops::PrecisionAverage::kMaxIntegral;
  if (name == "11point") return ops::PrecisionAverage::kElevenPoint;
  throw ConfigError(R"(ap_version is "{}", but must be "Integral", "MaxIntegral" or "11point")",
                    name);
}

void CheckDetectionSettings(const SolverParameter& settings) {
  ParseApVersion(settings.ap_version());
  if (settings.eval_type() != "classification" && settings.eval_type() != "detection") {
    throw ConfigError(R"(eval_type is "{}", but must be "classification" or "detection")",
                      settings.eval_type());
  }
}

void CheckEvalTypeSuits(const SolverParameter& settings, const NetGraph& test_net) {
  const auto holds_verdicts = [&](int blob) { return HoldsVerdicts(test_net, blob); };
  if (settings.eval_type() != "detection" ||
      std::ranges::any_of(test_net.outputs, holds_verdicts)) {
    return;
  }
  throw ConfigError(R"({}: eval_type is "detection", but no output of this test net is the top of )"
                    "a DetectionEvaluate layer",
                    test_net.source);
}

bool HoldsVerdicts(const NetGraph& graph, int blob) {
  const auto writer = std::find_if(graph.nodes.rbegin(), graph.nodes.rend(), [&](const Node& node) {
    return std::ranges::count(node.top_ids, blob) > 0;
  });
  return writer != graph.nodes.rend() && writer->layer->layer_param().type() == "DetectionEvaluate";
}

DetectionScores::DetectionScores(const NetGraph& graph, ops::PrecisionAverage average)
    : graph_(graph), average_(average) {
  for (const int blob : graph.outputs) {
    if (HoldsVerdicts(graph, blob)) pools_.try_emplace(blob);
  }
}

void DetectionScores::AddBatch() {
  for (auto& [blob, pool] : pools_) pool.Add(graph_.blob(blob).data().ReadHost());
}

std::map<std::string, double> DetectionScores::Means() const {
  std::map<std::string, double> means;
  for (const auto& [blob, pool] : pools_) {
    const std::map<Index, double> classes = pool.AveragePrecisions(average_);
    double& mean = means[graph_.blob_names[blob]];
    for (const auto& [label, precision] : classes) mean += precision;
    mean /= static_cast<double>(std::max<size_t>(classes.size(), 1));
  }
  return means;
}

void DetectionScores::LogClasses() const {
  for (const auto& [blob, pool] : pools_) {
    for (const auto& [label, precision] : pool.AveragePrecisions(average_)) {
      LOG(INFO) << fmt::format("class{}: {:g}", label, precision);
    }
  }
}

}  // namespace caffe
