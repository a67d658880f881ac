#include "blob_handle.hpp"

#include <pybind11/stl.h>

#include <boost/make_shared.hpp>

#include "caffe/core/variable.hpp"
#include "live_views.hpp"

namespace py = pybind11;

namespace caffe::python {
namespace {

py::buffer_info DescribeView(const LiveView& view) {
  const Shape& shape = view.tensor().shape();
  const std::vector<py::ssize_t> extents(shape.begin(), shape.end());
  std::vector<py::ssize_t> strides(extents.size());
  py::ssize_t stride = sizeof(float);
  for (size_t axis = extents.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride *= extents[axis];
  }
  return {view.tensor().host<float>().data(), extents, strides};
}

Array& SideOf(Blob<float>& blob, bool diff) {
  return diff ? blob.variable().diff() : blob.variable().data();
}

py::object NumpyView(const BlobHandle& handle, bool of_diff, int receiver = 0) {
  auto view = handle.Use([&](Blob<float>& blob) {
    return std::make_unique<LiveView>(SideOf(blob, of_diff), receiver);
  });
  return py::module_::import("numpy").attr("asarray")(std::move(view));
}

/// What a pass returns: a view, unless another thread's pass could overwrite that.
py::object ResultOf(const BlobHandle& handle, bool of_diff) {
  const py::object view = NumpyView(handle, of_diff, ThreadNumber());
  const auto stays = [&](Blob<float>& blob) { return MustStayInPlace(SideOf(blob, of_diff)); };
  return handle.is_shared() && handle.Use(stays) ? view.attr("copy")() : view;
}

void ReshapeBlob(const BlobHandle& handle, const py::args& extents) {
  std::vector<int> shape;
  for (const py::handle extent : extents) {
    const auto whole = py::module_::import("operator").attr("index")(extent);
    if (whole > py::int_(INT_MAX) || whole < py::int_(INT_MIN)) {
      throw Error("a blob's extents are below 2^31, and " + std::string(py::str(whole)) +
                  " is not");
    }
    shape.push_back(whole.cast<int>());
  }
  handle.Use([&shape](Blob<float>& blob) { blob.Reshape(shape); });
}

}  // namespace

const shared_ptr<Blob<float>>& BlobHandle::blob() const {
  if (!blob_) throw Error("this blob was a Python layer's bottom or top, and its net is gone");
  return blob_;
}

std::vector<BlobHandle> HandlesOf(const std::vector<shared_ptr<Blob<float>>>& blobs,
                                  const std::shared_ptr<NetLock>& net_lock) {
  std::vector<BlobHandle> handles;
  handles.reserve(blobs.size());
  for (const auto& blob : blobs) handles.emplace_back(blob, net_lock);
  return handles;
}

void BindBlob(py::module_& module) {
  py::class_<LiveView>(module, "_View", py::buffer_protocol()).def_buffer(&DescribeView);

  py::class_<BlobHandle> blob(module, "Blob", "Values and their gradient, as float32 arrays.");
  blob.def(py::init([](const std::vector<int>& shape) {
    return BlobHandle(boost::make_shared<Blob<float>>(shape), nullptr);
  }));
  blob.def_property_readonly("data", [](const BlobHandle& self) { return NumpyView(self, false); });
  blob.def_property_readonly("diff", [](const BlobHandle& self) { return NumpyView(self, true); });
  blob.def_property_readonly("shape", [](const BlobHandle& self) {
    return py::tuple(py::cast(self.Use([](const Blob<float>& it) { return it.shape(); })));
  });
  blob.def("reshape", &ReshapeBlob);
  blob.def("_result", &ResultOf);

  using Extent = int (BlobBase::*)() const;
  const std::initializer_list<std::pair<const char*, Extent>> extents = {
      {"num", &BlobBase::num},
      {"channels", &BlobBase::channels},
      {"height", &BlobBase::height},
      {"width", &BlobBase::width},
      {"count", &BlobBase::count}};
  for (const auto& [name, extent] : extents) {
    blob.def_property_readonly(
        name, [read = std::mem_fn(extent)](const BlobHandle& self) { return self.Use(read); });
  }
}

}  // namespace caffe::python
