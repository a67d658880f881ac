#include "run_arrays.hpp"

#include <pybind11/numpy.h>

#include <climits>

#include "caffe/base/error.hpp"
#include "caffe/base/integers.hpp"
#include "caffe/net/named_arrays.hpp"

namespace py = pybind11;

namespace caffe::python {
namespace {

HostArray FromNumPy(const py::array& array) {
  std::vector<int> shape;
  for (py::ssize_t axis = 0; axis < array.ndim(); ++axis) {
    shape.push_back(static_cast<int>(std::min<py::ssize_t>(array.shape(axis), INT_MAX)));
  }
  for (const ElementType type : kElementTypes) {
    if (!WithElementType(type,
                         [&]<typename T>(T) { return py::isinstance<py::array_t<T>>(array); }))
      continue;
    return WithElementType(
        type, [&]<typename T>(T) { return HostArray(shape, static_cast<const T*>(array.data())); });
  }
  throw ConfigError("no blob holds an array of {}", py::str(array.dtype()).cast<std::string>());
}

py::array ToNumPy(const HostArray& array) {
  return WithElementType(array.type(), [&]<typename T>(T) -> py::array {
    return py::array_t<T>(array.shape(), array.data<T>());
  });
}

}  // namespace

py::dict RunOnArrays(const NetHandle& handle, const py::dict& inputs) {
  NamedArrays arrays;
  for (const auto& [name, array] : inputs) {
    arrays.emplace(name.cast<std::string>(), FromNumPy(array.cast<py::array>()));
  }
  handle.net_lock->CallLibrary([&] { arrays = handle.net->Run(arrays); });
  py::dict outputs;
  for (const auto& [name, array] : arrays) outputs[py::str(name)] = ToNumPy(array);
  return outputs;
}

}  // namespace caffe::python
