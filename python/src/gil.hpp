// Giving up and taking the GIL, in a way that lets the process exit while daemon threads compute.
#pragma once

#include <pybind11/pybind11.h>

#include <functional>

namespace caffe::python {

/// Lets other Python threads run while it lives.
class ReleasedGil {
 public:
  ReleasedGil() : state_(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil();

 private:
  PyThreadState* state_;
};

/// Runs `work` with the GIL, on any thread.
void WithGil(const std::function<void()>& work);

}  // namespace caffe::python
