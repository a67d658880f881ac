#pragma once

#include <pybind11/pybind11.h>

#include "net_handle.hpp"

namespace caffe::python {

/// Net::Run, between dictionaries of arrays. Those given are contiguous, and of HostArray's types.
pybind11::dict RunOnArrays(const NetHandle& handle, const pybind11::dict& inputs);

}  // namespace caffe::python
