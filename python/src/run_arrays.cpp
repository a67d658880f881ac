#include "run_arrays.hpp"

#include <pybind11/numpy.h>

#include <memory>
#include <utility>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/base/integers.hpp"
#include "caffe/net/net_impl.hpp"

namespace py = pybind11;

namespace caffe::python {
namespace {

/// The array is C-contiguous.
ArrayView ViewOfNumPy(const py::array& array) {
  for (const ElementType type : kElementTypes) {
    if (WithElementType(type,
                        [&]<typename T>(T) { return py::isinstance<py::array_t<T>>(array); })) {
      return {type, Shape(array.shape(), array.shape() + array.ndim()), array.data()};
    }
  }
  throw ConfigError("no blob holds an array of {}", py::str(array.dtype()).cast<std::string>());
}

/// The result takes over the elements.
py::array ToNumPy(HostArray elements) {
  auto owned = std::make_unique<HostArray>(std::move(elements));
  const py::capsule owner(owned.get(), [](void* kept) { delete static_cast<HostArray*>(kept); });
  const HostArray& array = *owned.release();
  return WithElementType(array.type(), [&]<typename T>(T) -> py::array {
    return py::array_t<T>(array.shape(), array.data<T>(), owner);
  });
}

}  // namespace

py::dict RunOnArrays(const NetHandle& handle, const py::dict& inputs) {
  std::vector<py::array> viewed;
  viewed.reserve(inputs.size());
  NamedViews views;
  for (const auto& [name, array] : inputs) {
    views.emplace(name.cast<std::string>(),
                  ViewOfNumPy(viewed.emplace_back(array.cast<py::array>())));
  }
  NamedArrays arrays;
  handle.net_lock->CallLibrary(
      [&] { arrays = handle.net->impl().Run(Context::Current(DataType::kFloat), views); });
  py::dict outputs;
  for (auto& [name, array] : arrays) outputs[py::str(name)] = ToNumPy(std::move(array));
  return outputs;
}

}  // namespace caffe::python
