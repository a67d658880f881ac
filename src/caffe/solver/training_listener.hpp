// What a running solver tells those who follow it.
#pragma once

#include <optional>
#include <vector>

#include "caffe/solver/scores.hpp"

namespace caffe {

/// The figures of one display, or of one test.
struct TrainingReport {
  int iteration = 0;
  /// Which test net they are of; nothing for the training net.
  std::optional<int> test_net;
  /// The smoothed loss of training, or the mean of a test.
  double loss = 0;
  std::vector<Score> outputs;
  std::optional<double> learning_rate;
  /// Since the display before, if any iteration has run since.
  std::optional<double> images_per_second;
};

class TrainingListener {
 public:
  virtual ~TrainingListener() = default;

  /// After each iteration and each test batch. `loss` is the smoothed one, as last collected.
  virtual void OnProgress(int /*iteration*/, double /*loss*/) {}
  /// The log's lines of a display follow, and then its report.
  virtual void BeforeDisplay() {}
  virtual void OnReport(const TrainingReport& report) = 0;
  /// A run that resumes from the snapshot will not repeat the reports of earlier iterations.
  virtual void BeforeSnapshot() {}
};

}  // namespace caffe
