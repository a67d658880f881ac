// How a tool meets the signals that end a process.
#pragma once

#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <exception>
#include <thread>

#include "caffe/base/atomic_file.hpp"

namespace caffe::tools {

using SignalHandler = void (*)(int);

/// Throw it when the work that a signal has stopped is saved. RunTool then exits as a shell reports
/// a program that the signal has ended.
struct StoppedBySignal : std::exception {
  explicit StoppedBySignal(int signal) : exit_status(128 + signal) {}
  int exit_status;
};

/// Leaves alone a signal that is ignored, as under nohup, or that has a handler.
inline void HandleIfFatal(int signal, SignalHandler handler) {
  struct sigaction present {};
  sigaction(signal, nullptr, &present);
  if (present.sa_handler == SIG_DFL) std::signal(signal, handler);
}

/// Has Ctrl-C, SIGTERM and SIGHUP remove unfinished files and databases before they end the
/// process. Call it once, and after any Python layer is set up: Python cannot put back a handler
/// that it did not install. A handler can do next to nothing, so it wakes a thread.
inline void CleanUpOnFatalSignals() {
  static const pid_t process = getpid();
  static std::atomic<int> received;
  static sem_t has_received;
  static constexpr SignalHandler kDie = [](int signal) {
    std::signal(signal, SIG_DFL);
    std::raise(signal);
  };
  sem_init(&has_received, 0, 0);
  std::thread([] {
    while (sem_wait(&has_received) != 0) {
    }
    AbandonPendingPaths();
    kDie(received);
  }).detach();
  for (const int fatal : {SIGINT, SIGTERM, SIGHUP}) {
    HandleIfFatal(fatal, [](int signal) {
      if (getpid() != process) return kDie(signal);  // The child of a fork lacks the thread.
      received = signal;
      sem_post(&has_received);
    });
  }
}

}  // namespace caffe::tools
