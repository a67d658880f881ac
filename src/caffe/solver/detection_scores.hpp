// The outputs of DetectionEvaluate layers are scored by their mean average precision.
#pragma once

#include <map>
#include <string>

#include "caffe/net/graph.hpp"
#include "caffe/ops/detect/verdicts.hpp"

namespace caffe {

/// Throws ConfigError unless it is "Integral", "MaxIntegral" or "11point".
ops::PrecisionAverage ParseApVersion(const std::string& name);

/// Throws ConfigError for an unknown `eval_type` or `ap_version`.
void CheckDetectionSettings(const SolverParameter& settings);
/// Throws ConfigError if `eval_type` asks for detections of a test net that has none.
void CheckEvalTypeSuits(const SolverParameter& settings, const NetGraph& test_net);

bool HoldsVerdicts(const NetGraph& graph, int blob);

/// Pools the verdicts in a net's outputs over batches.
class DetectionScores {
 public:
  DetectionScores(const NetGraph& graph, ops::PrecisionAverage average);

  ops::PrecisionAverage average() const { return average_; }
  /// After a forward pass.
  void AddBatch();
  /// The mean over all classes but the background, by the name of each such output.
  std::map<std::string, double> Means() const;
  /// A line such as "class3: 0.76" for each class of each such output.
  void LogClasses() const;

 private:
  const NetGraph& graph_;
  ops::PrecisionAverage average_;
  std::map<int, ops::VerdictPool> pools_;  ///< By blob.
};

}  // namespace caffe
