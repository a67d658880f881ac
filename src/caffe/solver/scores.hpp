#pragma once

#include <map>
#include <string>
#include <vector>

#include "caffe/net/net_impl.hpp"
#include "caffe/solver/detection_scores.hpp"

namespace caffe {

/// One element of one of a net's outputs.
struct Score {
  std::string name;
  double value;
  double loss_weight;

  /// "accuracy = 0.9", or "loss = 0.25 (* 2 = 0.5 loss)".
  std::string ToString() const;
};

/// Every element of every output, after a forward pass; but for the rows of a DetectionEvaluate,
/// only their mean average precision. Waits for the device.
std::vector<Score> ReadScores(const NetGraph& graph,
                              ops::PrecisionAverage average = ops::PrecisionAverage::kIntegral);

/// Averages a net's outputs and its loss over batches. Those of a ConfusionLayer are for all
/// batches together instead.
class Evaluation {
 public:
  explicit Evaluation(NetImpl& net,
                      ops::PrecisionAverage average = ops::PrecisionAverage::kIntegral)
      : net_(net), detections_(net.graph(), average) {}

  /// Runs one more batch and returns its own scores.
  /// Throws ConfigError if they are not as many as those of the first batch.
  std::vector<Score> RunBatch(const Context& ctx);
  /// The same for a batch that the caller has run, and that counts `weight` times in the means.
  /// One that `is_short` may have smaller outputs: their elements belong to single samples, and
  /// count in full where they are present.
  std::vector<Score> AddBatch(double weight, bool is_short);

  /// A mean average precision is that of all batches together.
  std::vector<Score> MeanScores() const;
  const DetectionScores& detections() const { return detections_; }
  double MeanLoss() const { return batches_ == 0 ? 0 : loss_sum_ / weight_sum_; }

 private:
  void AddConfusions(double weight);
  void ScoreConfusions(std::vector<Score>& scores) const;

  NetImpl& net_;
  /// The summed counts of each ConfusionLayer, by its position.
  std::map<int, std::vector<double>> confusions_;
  /// The outputs' shapes in the first batch, and for each of their elements a sum and its weight.
  std::vector<Shape> shapes_;
  std::vector<Score> sums_;
  std::vector<double> weights_;
  double loss_sum_ = 0;
  double weight_sum_ = 0;
  int batches_ = 0;
  DetectionScores detections_;
};

}  // namespace caffe
