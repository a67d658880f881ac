#pragma once

#include <span>
#include <string>

#include "caffe/solver/training_listener.hpp"

namespace caffe {

/// Whether any setting acts on how the first test net fares.
bool MonitorsTests(const SolverParameter& settings);

/// Follows one figure of the first test net from test to test, for the best weights, plateaus and
/// early stopping.
class TestMonitor {
 public:
  /// `settings` are checked, and outlive this. `nets` begin with the training net.
  /// Throws ConfigError unless `monitor` names an output of one number.
  TestMonitor(const SolverParameter& settings, std::span<NetImpl* const> nets);

  /// False for a test that a resumed run repeats.
  bool Awaits(int iteration) const {
    return MonitorsTests(settings_) && iteration > state_.last_iter();
  }
  bool Improves(const TrainingReport& test) const;
  void Record(const TrainingReport& test);
  bool has_lost_patience() const;
  /// "accuracy = 0.9, at iteration 500".
  std::string DescribeBest() const;

  void Save(SolverState& state) const;
  /// Starts anew if the state is of another figure.
  void Restore(const SolverState& state);

 private:
  double FigureOf(const TrainingReport& test) const;

  const SolverParameter& settings_;
  MonitorState fresh_;
  MonitorState state_;
};

}  // namespace caffe
