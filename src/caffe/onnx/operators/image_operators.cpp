// The operators with windows or grids over images.
#include <algorithm>
#include <numeric>

#include "caffe/onnx/extent_rules.hpp"
#include "caffe/onnx/operators.hpp"

namespace caffe::onnx {
namespace {

using AxisList = google::protobuf::RepeatedField<std::uint32_t>;

/// The attributes that convolutions and poolings share. Each list has a value for each spatial
/// axis.
struct Windows {
  Windows(Node& node, const Shape& default_kernel) : axes(node.input(0)->rank() - 2) {
    if (axes < 1) throw FileError("its input ({}) has no spatial axis", node.input(0)->shape());
    kernel = List(node, "kernel_shape", {default_kernel.begin(), default_kernel.end()}, 1);
    strides = List(node, "strides", std::vector<Index>(axes, 1), 1);
    dilations = List(node, "dilations", std::vector<Index>(axes, 1), 1);
    before = List(node, "pads", std::vector<Index>(2 * axes, 0), 2);
    after.assign(before.begin() + axes, before.end());
    before.resize(axes);
    const int choice = node.Choice("auto_pad", {"NOTSET", "SAME_UPPER", "SAME_LOWER", "VALID"});
    if (choice != 0) before = after = std::vector<Index>(axes, 0);
    if (choice == 1 || choice == 2) mode = static_cast<Padding::Mode>(choice);
  }

  std::vector<Index> List(Node& node, std::string_view name, std::vector<Index> otherwise,
                          Index each) const {
    std::vector<Index> values = node.Ints(name, std::move(otherwise));
    const auto is_sound = [](Index value) { return value >= 0 && value <= INT32_MAX; };
    if (std::ssize(values) != each * axes || !std::ranges::all_of(values, is_sound)) {
      throw FileError("its {} do not fit {} spatial axes", name, axes);
    }
    return values;
  }

  Index axes;
  std::vector<Index> kernel;
  std::vector<Index> strides;
  std::vector<Index> dilations;
  std::vector<Index> before;
  std::vector<Index> after;
  Padding::Mode mode = Padding::EXPLICIT;
};

/// Once if the values are all alike, and not at all if they are `usual`.
void StateAxes(const std::vector<Index>& values, AxisList& setting, Index usual = -1) {
  const bool are_alike = std::ranges::count(values, values[0]) == std::ssize(values);
  if (!are_alike) setting.Add(values.begin(), values.end());
  if (are_alike && values[0] != usual) setting.Add(values[0]);
}

Operand Convolve(Node& node, const std::string& type, const Windows& windows, Index outputs,
                 const std::vector<Index>& output_pad = {0}) {
  DraftBlob* const x = node.input(0);
  DraftBlob* const weights = node.input(1);
  DraftBlob* const bias = node.optional_input(2);
  const bool has_own_bias = weights->is_constant && bias != nullptr && bias->is_constant;
  const auto configure = [&](LayerParameter& layer) {
    ConvolutionParameter& given = *layer.mutable_convolution_param();
    given.set_num_output(outputs);
    given.set_bias_term(has_own_bias);
    given.set_group(node.Int("group", 1));
    given.set_pad_mode(windows.mode);
    StateAxes(windows.kernel, *given.mutable_kernel_size());
    StateAxes(windows.strides, *given.mutable_stride(), 1);
    StateAxes(windows.dilations, *given.mutable_dilation(), 1);
    StateAxes(windows.before, *given.mutable_pad(), 0);
    if (windows.after != windows.before) StateAxes(windows.after, *given.mutable_pad_end());
    StateAxes(output_pad, *given.mutable_output_pad(), 0);
  };
  if (has_own_bias) return node.draft().Add(type, {x}, configure, 1, {weights, bias})[0];
  DraftBlob* const y = weights->is_constant
                           ? node.draft().Add(type, {x}, configure, 1, {weights})[0]
                           : node.draft().Add(type, {x, weights}, configure);
  return bias != nullptr ? Binary("Add", y, AlongChannels(bias, y->rank())) : y;
}

Shape KernelOf(Node& node) {
  const Shape& weights = node.input(1)->shape();
  if (weights.rank() != node.input(0)->rank() || weights.rank() < 3) {
    throw FileError("its weights ({}) do not fit its input ({})", weights, node.input(0)->shape());
  }
  return weights.Axes(2, weights.rank());
}

Operands ImportConv(Node& node) {
  const Windows windows(node, KernelOf(node));
  return {Convolve(node, "Convolution", windows, node.input(1)->shape()[0])};
}

/// Where a transposed convolution is told its result's size, works out what to crop for that.
void CropToSize(Node& node, Windows& windows, const std::vector<Index>& extra) {
  const DraftBlob& x = *node.input(0);
  const std::vector<Index> sizes = node.Ints("output_shape");
  if (sizes.empty() && windows.mode == Padding::EXPLICIT) return;
  if (!sizes.empty() && std::ssize(sizes) < windows.axes)
    throw FileError("its output_shape is too short");
  for (int i = 0; i < windows.axes; ++i) {
    if (!sizes.empty() && !x.extents[2 + i].is_fixed())
      throw Unsupported("output_shape needs an input of a fixed size");
    const Index inputs = x.shape()[2 + i];
    const Index full = (inputs - 1) * windows.strides[i] +
                       (windows.kernel[i] - 1) * windows.dilations[i] + 1 + extra[i];
    const Index size =
        sizes.empty() ? inputs * windows.strides[i]
                      : std::clamp<Index>(sizes[sizes.size() - windows.axes + i], 0, INT32_MAX);
    const Index total = sizes.empty() ? std::max<Index>(full - size, 0) : full - size;
    const Index half = std::max<Index>(total, 0) / 2;
    windows.before[i] = windows.mode == Padding::SAME_UPPER || total < 0 ? half : total - half;
    windows.after[i] = total - windows.before[i];
  }
  windows.mode = Padding::EXPLICIT;
}

Operands ImportConvTranspose(Node& node) {
  Windows windows(node, KernelOf(node));
  std::vector<Index> extra =
      windows.List(node, "output_padding", std::vector<Index>(windows.axes, 0), 1);
  CropToSize(node, windows, extra);
  // The layer crops both ends alike, and adds under a stride at the end. Slices do the rest.
  const std::vector<Index> before = windows.before;
  std::vector<Index> surplus(windows.axes);
  for (int i = 0; i < windows.axes; ++i) {
    const Index at_end = windows.after[i] - extra[i];
    const Index both = std::min(before[i], at_end + windows.strides[i] - 1);
    if (both < 0) throw Unsupported("it adds a stride or more at the end of an axis");
    windows.before[i] = windows.after[i] = both;
    extra[i] = std::max<Index>(both - at_end, 0);
    surplus[i] = std::max<Index>(at_end - both, 0);
  }
  Operand y = Convolve(node, "Deconvolution", windows,
                       node.input(1)->shape()[1] * node.Int("group", 1), extra);
  for (int i = 0; i < windows.axes; ++i) {
    const Index start = before[i] - windows.before[i];
    if (start > 0 || surplus[i] > 0)
      y = Slice(y, 2 + i, start, surplus[i] > 0 ? -surplus[i] : kToTheEnd);
  }
  return {y};
}

Operand Pool(Node& node, PoolingParameter::PoolMethod method, Operand x, bool counts_pad) {
  const Windows windows(node, {});
  return node.draft().Add("Pooling", {x}, [&](LayerParameter& layer) {
    PoolingParameter& given = *layer.mutable_pooling_param();
    const bool rounds_up = node.Flag("ceil_mode") && node.Text("auto_pad", "NOTSET") == "NOTSET";
    given.set_pool(method);
    given.set_round_mode(rounds_up ? PoolingParameter::CEIL : PoolingParameter::FLOOR);
    given.set_pad_mode(windows.mode);
    StateAxes(windows.kernel, *given.mutable_kernel_sizes());
    StateAxes(windows.strides, *given.mutable_strides(), 1);
    StateAxes(windows.dilations, *given.mutable_dilation(), 1);
    StateAxes(windows.before, *given.mutable_pads(), 0);
    // Without any padding, Caffe keeps a last window that starts beyond the image.
    const bool may_overshoot =
        rounds_up && !std::ranges::equal(windows.strides, windows.kernel, std::less_equal());
    if (windows.after != windows.before || may_overshoot)
      StateAxes(windows.after, *given.mutable_pad_end());
    const bool is_padded =
        !given.pads().empty() || !given.pad_end().empty() || windows.mode != Padding::EXPLICIT;
    if (method == PoolingParameter::AVE && is_padded) given.set_count_pad(counts_pad);
    if (given.kernel_sizes_size() == 1) given.set_kernel_size(given.kernel_sizes(0));
    if (given.strides_size() == 1) given.set_stride(given.strides(0));
    if (given.pads_size() == 1) given.set_pad(given.pads(0));
    for (AxisList* list :
         {given.mutable_kernel_sizes(), given.mutable_strides(), given.mutable_pads()}) {
      if (list->size() == 1) list->Clear();
    }
  });
}

Operands ImportMaxPool(Node& node) {
  DraftBlob* const x = node.input(0);
  const bool is_by_columns = node.Flag("storage_order");
  DraftBlob* const y = Pool(node, PoolingParameter::MAX, x, false);
  if (!node.wants_output(1)) return {Cast(y, x->type())};
  const DraftLayer& pooling = *y->maker;
  const Operands tops = node.draft().Add(
      "Pooling", {x}, [&](LayerParameter& layer) { layer = pooling.settings; }, 2);
  Operand within = Cast(tops[1], ElementType::kInt64);
  DraftBlob* const pixels = Reduce(ReduceParameter::PROD, ShapeOf(x, 2), {});
  if (is_by_columns) {
    if (x->rank() != 4) throw Unsupported("storage_order needs two spatial axes");
    DraftBlob* const width = ShapeOf(x, 3);
    within = Binary("Add", Binary("Mul", Binary("Mod", within, width), ShapeOf(x, 2, 3)),
                    Binary("Div", within, width));
  }
  // Caffe counts within a channel, and ONNX through the whole input.
  DraftBlob* const planes =
      Concat({ShapeOf(x, 0, 2), node.draft().Integers(std::vector<Index>(x->rank() - 2, 1))}, 0);
  DraftBlob* const numbers = Reshape(Count(Reduce(ReduceParameter::PROD, planes, {})), planes);
  return {Cast(tops[0], x->type()), Binary("Add", within, Binary("Mul", numbers, pixels))};
}

Operands ImportAveragePool(Node& node) {
  const std::vector<Index> dilations = node.Ints("dilations");
  if (node.Flag("ceil_mode") && node.Flag("count_include_pad") &&
      std::ranges::count(dilations, 1) < std::ssize(dilations)) {
    throw Unsupported("runtimes disagree on the divisor of a dilated window that overhangs");
  }
  return {Pool(node, PoolingParameter::AVE, node.input(0), node.Flag("count_include_pad"))};
}

Operands ImportLpPool(Node& node) {
  DraftBlob* const x = node.input(0);
  const int power = node.Int("p", 2);
  DraftBlob* const terms = Binary("Pow", Unary("AbsVal", x), power);
  std::vector<Index> pixels(std::max(x->rank() - 2, 1));
  std::iota(pixels.begin(), pixels.end(), 2);
  if (node.Flag("ceil_mode")) throw Unsupported("ceil_mode must be 0");
  const std::vector<Index> kernel = node.Ints("kernel_shape");
  DraftBlob* const sums =
      node.op_type() == "GlobalLpPool"
          ? Reduce(ReduceParameter::SUM, terms, pixels)
          : Binary("Mul", Pool(node, PoolingParameter::AVE, terms, true),
                   static_cast<double>(Shape(kernel.begin(), kernel.end()).count()));
  return {Binary("Pow", sums, 1.0 / power)};
}

/// The indices count through a result of the least size that pools to the input's.
Operands ImportMaxUnpool(Node& node) {
  DraftBlob* const x = node.input(0);
  const Windows windows(node, {});
  std::vector<Index> strides = {1, 1};
  std::vector<Index> rest = {0, 0};
  for (int i = 0; i < windows.axes; ++i) {
    strides.push_back(windows.strides[i]);
    rest.push_back(windows.kernel[i] - windows.strides[i] - windows.before[i] - windows.after[i]);
  }
  if (node.optional_input(2) != nullptr)
    throw Unsupported("runtimes disagree on what output_shape does");
  Draft& draft = node.draft();
  DraftBlob* const shape =
      Binary("Add", Binary("Mul", ShapeOf(x), draft.Integers(strides)), draft.Integers(rest));
  const auto flat = [](Operand blob) { return Reshape(blob, std::vector<Index>{-1}); };
  const Operands bottoms = {flat(Expand(Number(x, 0), shape)), flat(node.input(1)), flat(x)};
  return {Reshape(draft.Add("ScatterElements", bottoms), shape)};
}

Operands ImportGlobalPool(Node& node) {
  return {node.draft().Add("Pooling", {node.input(0)}, [&](LayerParameter& layer) {
    const bool is_max = node.op_type() == "GlobalMaxPool";
    layer.mutable_pooling_param()->set_pool(is_max ? PoolingParameter::MAX : PoolingParameter::AVE);
    layer.mutable_pooling_param()->set_global_pooling(true);
  })};
}

void ReadResizeRules(Node& node, ResampleParameter& given) {
  using Rules = ResampleParameter;
  given.set_mode(static_cast<Rules::Mode>(node.Choice("mode", {"nearest", "linear", "cubic"})));
  given.set_coordinates(static_cast<Rules::Coordinates>(node.Choice(
      "coordinate_transformation_mode", {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                                         "align_corners", "asymmetric", "tf_half_pixel_for_nn"})));
  node.Ignore(
      {"extrapolation_value", "nearest_mode", "cubic_coeff_a", "exclude_outside", "antialias"});
  if (given.mode() == Rules::NEAREST) {
    given.set_rounding(static_cast<Rules::Rounding>(
        node.Choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"})));
    return;
  }
  if (given.mode() == Rules::CUBIC) given.set_cubic_a(node.Float("cubic_coeff_a", -0.75F));
  given.set_exclude_outside(node.Flag("exclude_outside"));
  given.set_antialias(node.Flag("antialias"));
}

/// The sizes or the scales, wherever the node's opset has them.
Operand ResizeTarget(Node& node) {
  if (const schema::Attribute* scales = node.Find("scales")) {
    return node.draft().Constant({scales->floats_size()},
                                 {scales->floats().begin(), scales->floats().end()});
  }
  if (node.op_type() == "Upsample" || node.opset() < 11) return node.input(1);
  DraftBlob* const sizes = node.optional_input(3);
  return sizes != nullptr && sizes->count() > 0 ? sizes : node.input(2);
}

/// How many leading axes keep their extents. The last axis never counts.
Index UntouchedAxes(const DraftBlob& x, const DraftBlob& target) {
  const std::optional<Extents> sizes = ContentsOf(target);
  const auto stays = [&](int axis) {
    if (target.is_real()) return target.is_constant && target.values()[axis] == 1;
    const bool is_stated = x.extents[axis] == x.draft->stated_batch();
    return sizes && ((*sizes)[axis] == x.extents[axis] ||
                     (is_stated && (*sizes)[axis] == Extent{x.shape()[axis]}));
  };
  int axis = 0;
  while (axis + 1 < x.rank() && stays(axis)) ++axis;
  return axis;
}

Operands ImportResize(Node& node) {
  DraftBlob* const x = node.input(0);
  LayerParameter settings;
  ResampleParameter& given = *settings.mutable_resize_param();
  ReadResizeRules(node, given);
  for (const Index axis : node.Ints("axes")) given.add_axis(axis);
  Operand target = ResizeTarget(node);
  const auto aspect =
      node.Choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (!target->is_real()) given.set_aspect(static_cast<ResampleParameter::Aspect>(aspect));
  if (node.op_type() == "Upsample" || node.opset() < 11) {
    const bool shrinks = target->is_constant &&
                         std::ranges::any_of(target->values(), [](double s) { return s < 1; });
    given.set_coordinates(ResampleParameter::ASYMMETRIC);
    if (given.mode() == ResampleParameter::NEAREST)
      given.set_rounding(shrinks ? ResampleParameter::CEIL : ResampleParameter::FLOOR);
  }
  if (given.axis().empty() && aspect == 0 && target->count() == x->rank()) {
    target = Slice(target, 0, UntouchedAxes(*x, *target), kToTheEnd);
  }
  Operands bottoms = {x};
  target->is_real() ? StateOrPass(target, *given.mutable_scale(), bottoms)
                    : StateOrPass(target, *given.mutable_size(), bottoms);
  return {Cast(node.draft().Add("Resize", bottoms, settings), x->type())};
}

Operands ImportGridSample(Node& node) {
  return {node.draft().Add("GridSample", node.inputs(), [&](LayerParameter& layer) {
    GridSampleParameter& given = *layer.mutable_grid_sample_param();
    const bool is_nearest = node.Choice("mode", {"linear", "nearest", "bilinear"}) == 1;
    given.set_mode(is_nearest ? GridSampleParameter::NEAREST : GridSampleParameter::LINEAR);
    given.set_outside(static_cast<GridSampleParameter::Outside>(
        node.Choice("padding_mode", {"zeros", "border", "reflection"})));
    given.set_align_corners(node.Flag("align_corners"));
  })};
}

Operands ImportRoiAlign(Node& node) {
  node.Choice("mode", {"avg"});
  DraftBlob* const images = Unsqueeze(Cast(node.input(2), ElementType::kReal), {1});
  return {node.draft().Add(
      "ROIAlign", {node.input(0), Concat({images, node.input(1)}, 1)}, [&](LayerParameter& layer) {
        ROIAlignParameter& given = *layer.mutable_roi_align_param();
        given.set_pooled_h(node.Int("output_height", 1));
        given.set_pooled_w(node.Int("output_width", 1));
        given.set_spatial_scale(node.Float("spatial_scale", 1));
        given.set_sampling_ratio(node.Int("sampling_ratio", 0));
        given.set_aligned(node.Choice("coordinate_transformation_mode",
                                      {"half_pixel", "output_half_pixel"}) == 0 &&
                          node.opset() >= 16);
      })};
}

[[maybe_unused]] const bool kImagesRegistered[] = {
    RegisterOperators({"AveragePool"}, ImportAveragePool),
    RegisterOperators({"Conv"}, ImportConv),
    RegisterOperators({"ConvTranspose"}, ImportConvTranspose),
    RegisterOperators({"GlobalAveragePool", "GlobalMaxPool"}, ImportGlobalPool),
    RegisterOperators({"GridSample"}, ImportGridSample),
    RegisterOperators({"GlobalLpPool", "LpPool"}, ImportLpPool),
    RegisterOperators({"MaxPool"}, ImportMaxPool),
    RegisterOperators({"MaxUnpool"}, ImportMaxUnpool),
    RegisterOperators({"Resize", "Upsample"}, ImportResize),
    RegisterOperators({"RoiAlign"}, ImportRoiAlign)};

}  // namespace
}  // namespace caffe::onnx
