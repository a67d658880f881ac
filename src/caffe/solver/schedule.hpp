#pragma once

#include <cstdint>
#include <optional>
#include <vector>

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
/// | plateau   | gamma ^ (the number of plateaus so far)         |
///
/// but at least `min_lr`. "cosine" and "linear" fall from `base_lr` at `warmup_iter` to `min_lr` at
/// `max_iter`. Before `warmup_iter`, any policy's rate is on the line from `warmup_start_lr` to
/// `base_lr`.
class Schedule {
 public:
  /// Throws ConfigError for an unknown policy, a setting that it lacks, or one that it does not
  /// read.
  static void Check(const SolverParameter& settings);

  /// `settings` are checked, and outlive the schedule.
  explicit Schedule(const SolverParameter& settings);

  /// Depends on the settings and the state alone, so a resumed run follows its solver file.
  double Rate(int iteration) const;
  /// How often "step", "multistep" or "plateau" has applied gamma by that iteration.
  int StepsBy(int iteration) const;

  /// Overrules the settings; without a rate, no longer. Throws ConfigError for a bad one.
  void Impose(std::optional<double> rate);
  /// Whether ObserveLoss must have the loss of every iteration, before its update.
  bool follows_loss() const { return !settings_.plateau_winsize().empty(); }
  void ObserveLoss(int iteration, double smoothed);
  /// After each test that follows the warm-up.
  void ObserveTest(bool has_improved);

  const ScheduleState& state() const { return state_; }
  void Save(SolverState& state) const;
  void Restore(const SolverState& state) { state_ = state.schedule(); }

 private:
  double RateOfPolicy(int iteration) const;

  ScheduleState state_;
  const SolverParameter& settings_;
  /// The iterations in which "multistep" applies gamma, in order. As in Caffe, no two are the same.
  std::vector<std::int64_t> steps_;
};

}  // namespace caffe
