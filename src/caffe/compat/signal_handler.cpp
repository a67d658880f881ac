#include "caffe/util/signal_handler.h"

#include <atomic>

#include "caffe/base/error.hpp"

namespace caffe {
namespace {

std::atomic<bool> has_signal_handler;
std::atomic<bool> was_interrupted;
std::atomic<bool> was_hung_up;

}  // namespace

SignalHandler::SignalHandler(SolverAction::Enum on_interrupt, SolverAction::Enum on_hangup)
    : on_interrupt_(on_interrupt), on_hangup_(on_hangup) {
  if (has_signal_handler.exchange(true)) throw ConfigError("there is a SignalHandler already");
  was_interrupted = was_hung_up = false;
  struct sigaction note {};
  note.sa_handler = [](int signal) { (signal == SIGINT ? was_interrupted : was_hung_up) = true; };
  note.sa_flags = SA_RESTART;
  sigaction(SIGINT, &note, &earlier_interrupt_);
  sigaction(SIGHUP, &note, &earlier_hangup_);
}

SignalHandler::~SignalHandler() {
  sigaction(SIGINT, &earlier_interrupt_, nullptr);
  sigaction(SIGHUP, &earlier_hangup_, nullptr);
  has_signal_handler = false;
}

ActionCallback SignalHandler::GetActionFunction() const {
  return [on_interrupt = on_interrupt_, on_hangup = on_hangup_] {
    if (was_hung_up.exchange(false)) return on_hangup;
    return was_interrupted.exchange(false) ? on_interrupt : SolverAction::NONE;
  };
}

}  // namespace caffe
