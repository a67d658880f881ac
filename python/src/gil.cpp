#include "gil.hpp"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <exception>
#include <thread>
#include <utility>

#include "caffe/core/fork.hpp"

namespace caffe::python {
namespace {

std::atomic<int> threads_in_library = 0;
std::atomic<std::thread::id> exiting_thread;
thread_local bool is_in_library = false;

[[noreturn]] void SleepThroughExit() {
  while (true) pause();
}

/// Counts this thread in or out, and returns which it was. Called without the GIL.
bool CrossTo(bool in_library) {
  const bool was_in_library = std::exchange(is_in_library, in_library);
  threads_in_library += static_cast<int>(in_library) - static_cast<int>(was_in_library);
  const std::thread::id exiting = exiting_thread;
  if (exiting != std::thread::id() && exiting != std::this_thread::get_id()) {
    threads_in_library -= static_cast<int>(in_library);
    SleepThroughExit();
  }
  return was_in_library;
}

/// An exiting interpreter ends a thread that asks for the GIL by unwinding its stack, which would
/// abort the process at the first destructor that needs Python. Such a thread sleeps instead.
void RunOrSleepThroughExit(const std::function<void()>& work) {
  try {
    work();
  } catch (...) {
    if (std::current_exception() != nullptr) throw;  // That unwinding is no C++ exception.
    SleepThroughExit();
  }
}

}  // namespace

ReleasedGil::ReleasedGil() : state_(PyEval_SaveThread()) { CrossTo(true); }

ReleasedGil::~ReleasedGil() {
  CrossTo(false);
  RunOrSleepThroughExit([this] { PyEval_RestoreThread(state_); });
}

void WithGil(const std::function<void()>& work) {
  const ForkWindow window;  // A forking thread holds the GIL.
  const bool was_in_library = CrossTo(false);
  std::exception_ptr thrown;
  try {
    RunOrSleepThroughExit([&work] {
      const pybind11::gil_scoped_acquire acquired;
      RunOrSleepThroughExit(work);
    });
  } catch (...) {
    thrown = std::current_exception();
  }
  if (was_in_library) CrossTo(true);
  if (thrown != nullptr) std::rethrow_exception(thrown);
}

void StopOtherThreads() {
  using std::chrono::steady_clock;
  exiting_thread = std::this_thread::get_id();
  // A thread may be waiting for a net that a stopped one holds, and never come to a crossing.
  const auto deadline = steady_clock::now() + std::chrono::seconds(5);
  while (threads_in_library > 0 && steady_clock::now() < deadline) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace caffe::python
