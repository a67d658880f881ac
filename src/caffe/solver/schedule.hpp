#pragma once

#include "caffe/proto/caffe.pb.h"

namespace caffe {

/// The learning rate in iteration i, as `base_lr` times:
///
/// | lr_policy | factor                                          |
/// |-----------|-------------------------------------------------|
/// | fixed     | 1                                               |
/// | step      | gamma ^ floor(i / stepsize)                     |
/// | multistep | gamma ^ (the number of `stepvalue`s passed)     |
/// | exp       | gamma ^ i                                       |
/// | inv       | (1 + gamma * i) ^ -power                        |
/// | poly      | (1 - i / max_iter) ^ power, and 0 past max_iter |
/// | sigmoid   | 1 / (1 + exp(-gamma * (i - stepsize)))          |
class Schedule {
 public:
  /// Throws ConfigError for an unknown policy, or one that lacks a setting.
  static void Check(const SolverParameter& settings);

  /// `settings` are checked, and outlive the schedule.
  explicit Schedule(const SolverParameter& settings) : settings_(settings) {}

  /// The rate of the next iteration.
  double Rate(int iteration) const;
  /// Records that the iteration was done. "multistep" passes at most one value in each.
  void Advance(int iteration) { step_ = StepIn(iteration); }

  /// How often "step" or "multistep" has applied gamma: a solver state's `current_step`.
  int step() const { return step_; }
  void set_step(int step) { step_ = step; }

 private:
  int StepIn(int iteration) const;

  const SolverParameter& settings_;
  int step_ = 0;
};

}  // namespace caffe
