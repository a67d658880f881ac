#include "gil.hpp"

#include <unistd.h>

#include <exception>

namespace caffe::python {
namespace {

/// An exiting interpreter ends a thread that asks for the GIL by unwinding its stack, which would
/// abort the process at the first destructor that needs Python. Such a thread sleeps instead.
void RunOrSleepThroughExit(const std::function<void()>& work) {
  try {
    work();
  } catch (...) {
    if (std::current_exception() != nullptr) throw;  // That unwinding is no C++ exception.
    while (true) pause();
  }
}

}  // namespace

ReleasedGil::~ReleasedGil() {
  RunOrSleepThroughExit([this] { PyEval_RestoreThread(state_); });
}

void WithGil(const std::function<void()>& work) {
  RunOrSleepThroughExit([&work] {
    const pybind11::gil_scoped_acquire acquired;
    RunOrSleepThroughExit(work);
  });
}

}  // namespace caffe::python
