#pragma once

#include <cstdint>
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
class Schedule {
 public:
  /// Throws ConfigError for an unknown policy, a setting that it lacks, or one that it does not
  /// read.
  static void Check(const SolverParameter& settings);

  /// `settings` are checked, and outlive the schedule.
  explicit Schedule(const SolverParameter& settings);

  /// Depends on the settings alone, so a resumed run follows its solver file.
  double Rate(int iteration) const;
  /// How often "step" or "multistep" has applied gamma by that iteration.
  int StepsBy(int iteration) const;

 private:
  const SolverParameter& settings_;
  /// The iterations in which "multistep" applies gamma, in order. As in Caffe, no two are the same.
  std::vector<std::int64_t> steps_;
};

}  // namespace caffe
