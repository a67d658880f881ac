#pragma once

#include <csignal>

#include "caffe/solver.hpp"

namespace caffe {

/// Turns SIGINT and SIGHUP into requests to a solver, for as long as it lives.
class SignalHandler {
 public:
  /// Throws Error while another lives.
  SignalHandler(SolverAction::Enum on_interrupt, SolverAction::Enum on_hangup);
  SignalHandler(const SignalHandler&) = delete;
  SignalHandler& operator=(const SignalHandler&) = delete;
  /// Puts the earlier handlers back.
  ~SignalHandler();

  /// For Solver::SetActionFunction. It reports each signal once.
  ActionCallback GetActionFunction() const;

 private:
  SolverAction::Enum on_interrupt_;
  SolverAction::Enum on_hangup_;
  struct sigaction earlier_interrupt_;
  struct sigaction earlier_hangup_;
};

}  // namespace caffe
