#pragma once

#include <pybind11/pybind11.h>

namespace caffe::python {

/// What caffe.Model and the export call: functions of a net that has a description.
void BindModelFunctions(pybind11::module_& module);

}  // namespace caffe::python
