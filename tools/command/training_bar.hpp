#pragma once

#include <atomic>
#include <chrono>
#include <string>

#include "../terminal_progress.hpp"
#include "caffe/solver/solver_impl.hpp"

namespace caffe::tools {

/// On a terminal, shows a solver's progress in place of the lines of `display`.
class TrainingBar final : public TrainingListener {
 public:
  explicit TrainingBar(const SolverImpl& solver);

  void OnProgress(int iteration, double loss) override;
  void BeforeDisplay() override { is_displaying_ = true; }
  void OnReport(const TrainingReport& report) override;

 private:
  using Clock = std::chrono::steady_clock;

  const SolverImpl& solver_;
  /// Any thread that logs reads it.
  std::atomic<bool> is_displaying_ = false;
  TerminalProgress progress_;
  /// Of the first output that is no loss, in the last test; or in the last display until then.
  std::string accuracy_;
  bool has_tested_ = false;
  std::string rate_;
  /// Where the next rate is counted from.
  Clock::time_point counted_from_;
  int counted_from_iteration_ = -1;
  int last_iteration_ = -1;
};

}  // namespace caffe::tools
