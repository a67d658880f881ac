#include "caffe/onnx/example_inputs.hpp"

#include <algorithm>
#include <charconv>
#include <optional>

#include "caffe/onnx/model_file.hpp"

namespace caffe::onnx {
namespace {

/// What published models take: sides of pictures, and lengths of texts and sounds.
constexpr Index kExampleSides[kExampleAttempts] = {224, 256, 384, 512, 640,  64,
                                                   48,  32,  448, 518, 1024, 128};
constexpr Index kExampleLengths[kExampleAttempts] = {64,  1,  3000, 16000, 77, 128,
                                                     512, 16, 1500, 256,   4,  2};

/// The channels that a convolution takes, if one reads the input.
std::optional<Index> ChannelsFor(const schema::Graph& graph, const std::string& input) {
  for (const schema::Node& node : graph.node()) {
    const bool is_grouped = std::ranges::any_of(
        node.attribute(),
        [](const schema::Attribute& each) { return each.name() == "group" && each.i() != 1; });
    if (node.op_type() != "Conv" || node.input_size() < 2 || node.input(0) != input || is_grouped)
      continue;
    const auto weights =
        std::ranges::find(graph.initializer(), node.input(1), &schema::Tensor::name);
    if (weights != graph.initializer().end() && weights->dims_size() > 1) return weights->dims(1);
  }
  return std::nullopt;
}

/// A decoder's mask covers the past and the present, and its name says so: "past + 1", "total".
Index LengthNamed(std::string_view name, Index length) {
  if (const size_t plus = name.find('+'); plus != std::string_view::npos) {
    return LengthNamed(name.substr(0, plus), length) +
           LengthNamed(name.substr(plus + 1, 64), length);
  }
  name.remove_prefix(std::min(name.find_first_not_of(' '), name.size()));
  int number = 0;
  if (std::from_chars(name.data(), name.data() + name.size(), number).ec == std::errc())
    return number;
  return name.find("total") != std::string_view::npos ? 2 * length : length;
}

Index ExampleExtent(const schema::Graph& graph, const schema::ValueInfo& input, int axis,
                    int attempt) {
  const auto& dims = input.type().tensor_type().shape().dim();
  const std::string& name = dims[axis].dim_param();
  if (name.find("batch") != std::string::npos || (axis == 0 && dims.size() > 1)) return 1;
  if (const std::optional<Index> channels =
          axis == 1 ? ChannelsFor(graph, input.name()) : std::nullopt)
    return *channels;
  if (dims.size() < 4 || input.name().find("past") != std::string::npos)
    return LengthNamed(name, kExampleLengths[attempt]);
  const bool has_channels_last =
      dims[dims.size() - 1].dim_value() > 0 && dims[dims.size() - 1].dim_value() <= 4;
  return axis == 1 && !has_channels_last ? 3 : kExampleSides[attempt];
}

}  // namespace

Operand AddExampleInput(Draft& draft, const schema::Graph& graph, const schema::ValueInfo& input,
                        int attempt) {
  const schema::ValueInfo::TensorType& type = input.type().tensor_type();
  if (!input.type().has_tensor_type())
    throw Unsupported("no blob holds a sequence, a map or an optional");
  if (!type.has_shape()) throw Unsupported("its number of axes must be stated");
  Shape example;
  Extents extents;
  for (int axis = 0; axis < type.shape().dim_size(); ++axis) {
    const schema::ValueInfo::Dimension& dim = type.shape().dim(axis);
    const bool is_fixed = dim.has_dim_value() && dim.dim_value() >= 0;
    example.push_back(is_fixed ? dim.dim_value() : ExampleExtent(graph, input, axis, attempt));
    extents.push_back(is_fixed ? Extent{dim.dim_value()} : draft.NewUnknown());
  }
  return draft.Input(input.name(), ElementTypeOf(type.elem_type()), example, extents);
}

}  // namespace caffe::onnx
