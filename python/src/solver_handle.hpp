#pragma once

#include <pybind11/pybind11.h>

namespace caffe::python {

/// Binds the inside of caffe.Solver.
void BindSolver(pybind11::module_& module);

}  // namespace caffe::python
