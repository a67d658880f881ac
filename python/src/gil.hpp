// Giving up and taking the GIL, in a way that lets the process exit while daemon threads compute.
#pragma once

#include <pybind11/pybind11.h>

#include <functional>

namespace caffe::python {

/// Lets other Python threads run while it lives.
class ReleasedGil {
 public:
  ReleasedGil();
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil();

 private:
  PyThreadState* state_;
};

/// Runs `work` with the GIL, on any thread.
void WithGil(const std::function<void()>& work);

/// For the interpreter's exit: waits until each daemon thread that is in the library next turns to
/// Python, where it then sleeps. It would otherwise compute while the libraries are torn down.
void StopOtherThreads();

}  // namespace caffe::python
