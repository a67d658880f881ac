#include "input_arrays.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <string_view>
#include <utility>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/layers/memory_data_layer.hpp"

namespace py = pybind11;

namespace caffe::python {
namespace {

MemoryDataLayer<float>& MemoryDataAt(const Net<float>& net, int index) {
  if (index < 0 || std::cmp_greater_equal(index, net.layers().size())) {
    throw ConfigError("there is no layer {}: the net has {}", index, net.layers().size());
  }
  Layer<float>& layer = *net.layers()[index];
  auto* memory_data = dynamic_cast<MemoryDataLayer<float>*>(&layer);
  if (memory_data == nullptr) {
    throw ConfigError(R"(layer {} ("{}") has type {}, and only a MemoryData layer takes arrays)",
                      index, net.layer_names()[index], layer.type());
  }
  return *memory_data;
}

py::buffer_info BorrowFloats(const py::buffer& array, std::string_view role) {
  py::buffer_info buffer = array.request();
  if (!buffer.item_type_is_equivalent_to<float>() ||
      PyBuffer_IsContiguous(buffer.view(), 'C') == 0) {
    throw ConfigError(
        "the {} must be contiguous float32: pass numpy.ascontiguousarray(array, 'float32')", role);
  }
  return buffer;
}

/// Throws unless `data` is a row of the layer's samples.
int CountSamples(const MemoryDataLayer<float>& layer, const py::buffer_info& data) {
  const py::ssize_t count = data.shape.empty() ? 0 : data.shape[0];
  std::vector<py::ssize_t> expected(layer.shape().begin(), layer.shape().end());
  expected[0] = count;
  if (data.shape != expected) {
    throw ConfigError("the data has shape ({}), expected (N, {})", fmt::join(data.shape, ", "),
                      fmt::join(expected.begin() + 1, expected.end(), ", "));
  }
  if (!std::in_range<int>(count)) throw ConfigError("{} samples are 2^31 or more", count);
  return static_cast<int>(count);
}

}  // namespace

void SetInputArrays(NetHandle& handle, int index, const py::buffer& data,
                    const std::optional<py::buffer>& labels) {
  MemoryDataLayer<float>& layer = MemoryDataAt(*handle.net, index);
  std::pair arrays{BorrowFloats(data, "data"),
                   labels ? BorrowFloats(*labels, "labels") : py::buffer_info()};
  const int count = CountSamples(layer, arrays.first);
  if ((labels || handle.net->top_vecs()[index].size() == 2) && arrays.second.size != count) {
    throw ConfigError("there are {} samples but {} labels", count, arrays.second.size);
  }
  handle.net_lock->CallLibrary([&] {
    layer.Reset(static_cast<float*>(arrays.first.ptr), static_cast<float*>(arrays.second.ptr),
                count);
    std::swap(handle.input_arrays[index], arrays);  // The old ones are let go with the GIL held.
  });
}

}  // namespace caffe::python
