#pragma once

#include <chrono>
#include <deque>
#include <vector>

#include "caffe/core/context.hpp"
#include "caffe/net/graph.hpp"

namespace caffe {

/// Follows the training loss without waiting for it. Each iteration's loss is summed where the net
/// runs, and stays there until it is collected together with its neighbours'.
class LossMonitor {
 public:
  /// `window` is how many losses the smoothed one averages.
  explicit LossMonitor(int window) : window_(window) {}

  /// Counts the forward pass just enqueued as number `pass` of the `passes` of an iteration.
  void Record(const Context& ctx, const NetGraph& graph, int iteration, int pass, int passes);

  /// Whether it is time to Collect, because the host would otherwise get too far ahead of the
  /// device for a request to stop to be answered promptly.
  bool is_due() const;
  /// Waits for the recorded losses. Throws Error, naming the iteration, for one that is not finite.
  void Collect();

  /// The mean of the last losses collected.
  double smoothed() const;

  void Save(SolverState& state) const;
  void Restore(const SolverState& state);

 private:
  void Remember(double loss);

  int window_;
  std::deque<double> recent_;
  /// The losses not yet collected, and the iteration of each.
  Tensor pending_;
  std::vector<int> pending_iterations_;
  Index due_at_ = 1;
  std::chrono::steady_clock::time_point last_collected_ = std::chrono::steady_clock::now();
};

}  // namespace caffe
