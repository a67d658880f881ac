// A PythonLayer<float> makes its own object, of the class that its `python_param` names. Programs
// need neither Python's headers nor its library.
#pragma once

#include "caffe/layers/wrapped_layer.hpp"

CAFFE_WRAP_LAYER(Python, Layer)
