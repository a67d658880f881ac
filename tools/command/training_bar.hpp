#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "../terminal_progress.hpp"
#include "caffe/solver/solver_impl.hpp"

namespace caffe::tools {

/// On a terminal, shows a solver's progress in place of the lines of `display`.
class TrainingBar final : public TrainingListener {
 public:
  explicit TrainingBar(const SolverImpl& solver) : solver_(solver) {}

  void OnProgress(int iteration, double loss) override;
  void BeforeDisplay() override { display_.emplace(); }
  void OnReport(const TrainingReport& report) override;

 private:
  using Clock = std::chrono::steady_clock;

  const SolverImpl& solver_;
  std::optional<ProgressLines> display_;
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
