#pragma once

#include <chrono>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "caffe/core/context.hpp"
#include "caffe/net/net_impl.hpp"
#include "caffe/solver/divergence.hpp"

namespace caffe {

/// Follows the training loss without waiting for it. Each iteration's loss is summed where the net
/// runs, and stays there until it is collected together with its neighbours'.
class LossMonitor {
 public:
  /// `window` is how many losses the smoothed one averages. `net` outlives the monitor.
  LossMonitor(NetImpl& net, int window) : net_(net), window_(window) {}

  /// Enqueues a forward pass, and counts it as number `pass` of the `passes` of an iteration.
  void RunForward(Context& ctx, int iteration, int pass, int passes);
  /// The last iteration's loss, where the net runs; no tensor once it has been collected.
  Tensor unchecked_loss() const;

  /// Whether it is time to Collect, because the host would otherwise get too far ahead of the
  /// device for a request to stop to be answered promptly.
  bool is_due() const;
  /// Waits for the recorded losses. For one that is not finite, runs its iteration again and throws
  /// DivergenceError, naming the iteration and the first bad blob.
  void Collect();
  /// Drops the losses from `iteration` on, which will be run again. Only the last can have been
  /// collected.
  void Forget(int iteration);

  /// The mean of the last losses collected.
  double smoothed() const;

  void Save(SolverState& state) const;
  void Restore(const SolverState& state);

 private:
  void Remember(double loss);
  /// A sentence on the origin of a bad loss: number `index` of the `count` just collected.
  std::string Diagnose(Index index, Index count);
  std::optional<std::string> Replay(Index index, Index count);

  NetImpl& net_;
  int window_;
  std::deque<double> recent_;
  /// The iteration of the newest of those, and the one that it pushed out.
  int newest_iteration_ = -1;
  std::optional<double> evicted_;
  /// The losses not yet collected, and the iteration of each.
  Tensor pending_;
  std::vector<int> pending_iterations_;
  /// How the first of those iterations began.
  NetPosition start_;
  Context ctx_ = Context::Host(DataType::kFloat);
  int passes_ = 1;
  Index due_at_ = 1;
  std::chrono::steady_clock::time_point last_collected_ = std::chrono::steady_clock::now();
};

}  // namespace caffe
