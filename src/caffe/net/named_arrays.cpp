#include "caffe/net/named_arrays.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/base/integers.hpp"

namespace caffe {
namespace {

/// The two ends of int64 are exact too, as they stand for "no limit".
template <typename T>
double ExactlyAs(ElementType type, T value) {
  const auto wide = static_cast<double>(value);
  const bool is_kept = (std::abs(wide) <= kLargestExactInteger || std::abs(wide) == 0x1p63) &&
                       (std::is_floating_point_v<T> || ToInt64(wide) == static_cast<Index>(value));
  if (is_kept && Narrowed(wide, type) == wide) return wide;
  throw ConfigError("holds {}, and cannot take the value {}{}", NameOf(type), value,
                    is_kept ? "" : ": integers are exact only up to 2^53");
}

void Feed(const ArrayView& array, Variable& input) {
  const Shape& shape = array.shape;
  if (shape.rank() != input.shape().rank()) {
    throw ConfigError("has {} axes, and cannot take an array of shape {}", input.shape().rank(),
                      shape);
  }
  input.Reshape(shape);
  WithElementType(array.type, [&]<typename T>(T) {
    const std::span<const T> values(static_cast<const T*>(array.elements), shape.count());
    if (input.element_type() == ElementType::kReal) {
      return WithRealType(input.type(), [&]<typename Dtype>(Dtype) {
        std::copy_n(values.data(), values.size(), input.data().WriteHost().host<Dtype>().data());
      });
    }
    std::vector<double> exact(values.size());
    std::ranges::transform(values, exact.begin(),
                           [&](T value) { return ExactlyAs(input.element_type(), value); });
    input.data().WriteExact(exact);
  });
}

HostArray CopyOf(const Variable& output) {
  HostArray array(output.element_type(), output.int_shape());
  if (output.element_type() == ElementType::kReal) {
    WithRealType(output.type(), [&]<typename Dtype>(Dtype) {
      std::copy_n(output.data().ReadHost().host<const Dtype>().data(), array.count(),
                  array.data<float>());
    });
    return array;
  }
  WithElementType(array.type(), [&]<typename T>(T) {
    std::ranges::transform(output.data().ReadExact(), array.data<T>(),
                           [](double value) { return static_cast<T>(ToInt64(value)); });
  });
  return array;
}

}  // namespace

NamedViews ViewsOf(const NamedArrays& arrays) {
  NamedViews views;
  for (const auto& named : arrays) {
    const HostArray& array = named.second;
    const void* const elements = WithElementType(
        array.type(), [&]<typename T>(T) -> const void* { return array.data<T>(); });
    views.emplace(
        named.first,
        ArrayView{array.type(), Shape(array.shape().begin(), array.shape().end()), elements});
  }
  return views;
}

void FeedInputs(const NamedViews& arrays, const NetGraph& graph) {
  std::vector<std::string> wanted;
  for (const int blob : graph.inputs) wanted.push_back(graph.blob_names[blob]);
  std::vector<std::string> given;
  for (const auto& [name, array] : arrays) given.push_back(name);
  if (!std::ranges::is_permutation(wanted, given)) {
    throw ConfigError("the net's inputs are [{}], but arrays were given for [{}]",
                      fmt::join(wanted, ", "), fmt::join(given, ", "));
  }
  for (const int blob : graph.inputs) {
    const std::string& name = graph.blob_names[blob];
    WithContext(fmt::format("input \"{}\"", name),
                [&] { Feed(arrays.at(name), graph.blob(blob)); });
  }
}

NamedArrays CopyOutputs(const NetGraph& graph) {
  NamedArrays arrays;
  for (const int blob : graph.outputs)
    arrays.emplace(graph.blob_names[blob], CopyOf(graph.blob(blob)));
  return arrays;
}

}  // namespace caffe
