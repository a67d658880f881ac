#pragma once

#include <pybind11/pybind11.h>

#include "caffe/layer.hpp"

namespace caffe::python {

/// Makes layers of type "Python" known to LayerRegistry<float>.
void RegisterPythonLayer();

/// The user's object behind a layer of type "Python"; None for any other layer.
pybind11::object PythonObjectOf(const Layer<float>& layer);

}  // namespace caffe::python
