// The operators that move elements about by position.
#include <numeric>

#include "caffe/onnx/operators.hpp"

namespace caffe::onnx {
namespace {

Operands ImportReshape(Node& node) {
  return {Reshape(node.input(0), node.input(1), node.Flag("allowzero"))};
}

Operand FlattenAxes(Operand x, int first, int last) {
  if (last == first) return Unsqueeze(x, {first});
  if (last == first + 1) return x;
  return x->draft->Add("Flatten", {x}, [&](LayerParameter& layer) {
    layer.mutable_flatten_param()->set_axis(first);
    layer.mutable_flatten_param()->set_end_axis(last == x->rank() ? -1 : last - 1);
  });
}

Operands ImportFlatten(Node& node) {
  DraftBlob* const x = node.input(0);
  const int given = node.Int("axis", 1);
  const int axis = given == x->rank() ? given : x->shape().CanonicalAxis(given);
  return {FlattenAxes(FlattenAxes(x, axis, x->rank()), 0, axis)};
}

/// Without axes, the rank would change with the sizes, and later layers count on theirs. So only a
/// model's last step stays that way. Elsewhere a free batch is taken to be larger than 1.
Operand SqueezeAll(Node& node) {
  DraftBlob* const x = node.input(0);
  if (node.is_last() && !AreFixed(x->extents)) return Unary("Squeeze", x);
  std::vector<Index> axes;
  for (int axis = 0; axis < x->rank(); ++axis) {
    const Extent& extent = x->extents[axis];
    const bool is_batch =
        axis == 0 && x->rank() > 1 && !extent.is_fixed() && extent != node.draft().stated_batch();
    if (x->shape()[axis] == 1 && !is_batch) axes.push_back(axis);
  }
  return Squeeze(x, axes);
}

Operands ImportSqueeze(Node& node) {
  DraftBlob* const axes = node.IntegersFrom(1, "axes");
  if (node.op_type() == "Squeeze" && (axes == nullptr || axes->count() == 0))
    return {SqueezeAll(node)};
  Operands bottoms = {node.input(0)};
  LayerParameter settings;
  StateOrPass(axes, *settings.mutable_squeeze_param()->mutable_axis(), bottoms);
  return {node.draft().Add(node.op_type(), bottoms, settings)};
}

Operands ImportTranspose(Node& node) {
  std::vector<Index> reversed(node.input(0)->rank());
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  return {Permute(node.input(0), node.Ints("perm", reversed))};
}

Operands ImportConcat(Node& node) {
  Operands parts = node.inputs();
  // An exporter may start from an empty list of another rank.
  const int rank = std::ranges::max(parts, {}, &DraftBlob::rank)->rank();
  std::erase_if(parts, [&](Operand part) {
    return part->is_constant && part->count() == 0 && part->rank() < rank;
  });
  return {Concat(parts, node.Int("axis", 1))};
}

Operands SplitAt(Operand x, int axis, const std::vector<Index>& sizes, int parts) {
  return x->draft->Add(
      "Slice", {x},
      [&](LayerParameter& layer) {
        layer.mutable_slice_param()->set_axis(axis);
        for (Index part = 0, point = 0; part + 1 < std::ssize(sizes); ++part) {
          layer.mutable_slice_param()->add_slice_point(point += sizes[part]);
        }
      },
      parts);
}

Operands ImportSplit(Node& node) {
  DraftBlob* const x = node.input(0);
  const int axis = x->shape().CanonicalAxis(node.Int("axis", 0));
  const int parts = std::max(node.num_outputs(), 1);
  node.Ignore({"num_outputs"});
  Operand sizes = node.IntegersFrom(1, "split");
  if (sizes == nullptr && x->shape()[axis] % parts == 0 &&
      (node.opset() < 18 || x->extents[axis].is_fixed())) {
    return SplitAt(x, axis, {}, parts);
  }
  if (sizes == nullptr) {
    DraftBlob* const size =
        Binary("Div", Binary("Add", ShapeOf(x, axis, axis + 1), parts - 1), parts);
    sizes = Concat(Operands(parts, size), 0);
  }
  if (sizes->count() != parts)
    throw FileError("it has {} sizes for {} outputs", sizes->count(), parts);
  const auto is_plain = [](Index size) { return size > 0 && size <= INT32_MAX; };
  if (sizes->is_constant && std::ranges::all_of(sizes->integers(), is_plain)) {
    return SplitAt(x, axis, sizes->integers(), parts);
  }
  Operands pieces;
  Operand start = node.draft().Integers({0});
  for (int part = 0; part < parts; ++part) {
    DraftBlob* const end = Binary("Add", start, Slice(sizes, 0, part, part + 1));
    pieces.push_back(Slice(x, axis, std::exchange(start, end), end));
  }
  return pieces;
}

Operands ImportSlice(Node& node) {
  DraftBlob* const starts = node.IntegersFrom(1, "starts");
  if (starts == nullptr) throw FileError("it has no starts");
  if (starts->count() == 0) return {node.input(0)};
  std::vector<Index> first_axes(starts->count());
  std::iota(first_axes.begin(), first_axes.end(), 0);
  DraftBlob* const axes = node.IntegersFrom(3, "axes");
  Operands bottoms = {node.input(0)};
  LayerParameter settings;
  StridedSliceParameter& given = *settings.mutable_strided_slice_param();
  StateOrPass(starts, *given.mutable_start(), bottoms);
  StateOrPass(node.IntegersFrom(2, "ends"), *given.mutable_end(), bottoms);
  StateOrPass(axes != nullptr ? axes : node.draft().Integers(first_axes), *given.mutable_axis(),
              bottoms);
  StateOrPass(node.optional_input(4), *given.mutable_step(), bottoms);
  if (std::ranges::count(given.step(), 1) == given.step_size()) given.clear_step();
  return {node.draft().Add("StridedSlice", bottoms, settings)};
}

Operands ImportTile(Node& node) {
  Operand x = node.input(0);
  DraftBlob* const repeats = node.input(1);
  const auto is_plain = [](Index count) { return count > 0 && count <= INT32_MAX; };
  if (!repeats->is_constant || repeats->count() != x->rank() ||
      !std::ranges::all_of(repeats->integers(), is_plain)) {
    return {node.draft().Add("Tile", {x, repeats})};
  }
  const std::vector<Index> counts = repeats->integers();
  for (int axis = x->rank() - 1; axis >= 0; --axis) {
    if (counts[axis] == 1) continue;
    x = node.draft().Add("Tile", {x}, [&](LayerParameter& layer) {
      layer.mutable_tile_param()->set_axis(axis);
      layer.mutable_tile_param()->set_tiles(static_cast<int>(counts[axis]));
    });
  }
  return {x};
}

Operands ImportExpand(Node& node) { return {Expand(node.input(0), node.input(1))}; }

Operands ImportPad(Node& node) {
  DraftBlob* const x = node.input(0);
  Operands bottoms = {x};
  LayerParameter settings;
  PadParameter& given = *settings.mutable_pad_param();
  given.set_mode(static_cast<PadParameter::Mode>(
      node.Choice("mode", {"constant", "reflect", "edge", "wrap"})));
  StateOrPass(node.IntegersFrom(1, "pads"), *given.mutable_pad(), bottoms);
  Operand value = node.optional_input(2);
  if (value == nullptr || value->count() == 0) value = Number(x, node.Float("value", 0));
  DraftBlob* const axes = node.optional_input(3);
  const bool is_idle =
      given.mode() != PadParameter::CONSTANT || (value->is_constant && value->values()[0] == 0);
  if (axes != nullptr && !axes->is_constant) {
    bottoms.push_back(value);
  } else if (!is_idle) {
    StateOrPass(value, *given.mutable_value(), bottoms);
  }
  StateOrPass(axes, *given.mutable_axis(), bottoms);
  if (bottoms.size() == 1 && std::ranges::count(given.pad(), 0) == given.pad_size()) return {x};
  return {node.draft().Add("Pad", bottoms, settings)};
}

Operands ImportBlocks(Node& node) {
  return {node.draft().Add(node.op_type(), {node.input(0)}, [&](LayerParameter& layer) {
    DepthToSpaceParameter& given = *layer.mutable_depth_to_space_param();
    given.set_block_size(node.Int("blocksize", 0));
    given.set_mode(static_cast<DepthToSpaceParameter::Mode>(node.Choice("mode", {"DCR", "CRD"})));
  })};
}

[[maybe_unused]] const bool kShapesRegistered[] = {
    RegisterOperators({"Concat"}, ImportConcat),
    RegisterOperators({"DepthToSpace", "SpaceToDepth"}, ImportBlocks),
    RegisterOperators({"Expand"}, ImportExpand),
    RegisterOperators({"Flatten"}, ImportFlatten),
    RegisterOperators({"Pad"}, ImportPad),
    RegisterOperators({"Reshape"}, ImportReshape),
    RegisterOperators({"Slice"}, ImportSlice),
    RegisterOperators({"Split"}, ImportSplit),
    RegisterOperators({"Squeeze", "Unsqueeze"}, ImportSqueeze),
    RegisterOperators({"Tile"}, ImportTile),
    RegisterOperators({"Transpose"}, ImportTranspose)};

}  // namespace
}  // namespace caffe::onnx
