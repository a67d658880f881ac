// QuantizeLinear and DequantizeLinear. A pair of them with one constant scale is a Quantize layer,
// and either is worked out at once on constants. What remains is their arithmetic, in other layers.
// Signed bytes are held as int32.
#include <algorithm>
#include <cmath>
#include <optional>

#include "caffe/onnx/operators.hpp"

namespace caffe::onnx {
namespace {

/// The second and third inputs, which either operator applies along one axis of its first.
class LinearScaling {
 public:
  LinearScaling(Node& node, ElementType integers)
      : x_(node.input(0)), scale_(node.input(1)), zero_(node.optional_input(2)) {
    const int axis = node.Int("axis", 1);
    if (node.Int("block_size", 0) != 0) throw Unsupported("block_size must be 0");
    if (zero_ == nullptr) zero_ = node.draft().Constant({}, {0}, integers);
    if (scale_->count() == 1 && zero_->count() == 1) return;
    axis_ = x_->shape().CanonicalAxis(axis);
    for (const DraftBlob* list : {scale_, zero_}) {
      if (list->count() == 1 || list->shape() == Shape{x_->shape()[axis_]}) continue;
      throw ConfigError("{} scales or zero points do not fit axis {} of {}", list->shape(), axis_,
                        x_->shape());
    }
  }

  bool is_constant() const { return x_->is_constant && are_stated(); }
  bool is_signed() const { return zero_->type() != ElementType::kUint8; }
  double least() const { return is_signed() ? -128 : 0; }

  /// These two broadcast with the first input, as reals.
  Operand scale() const { return AlongAxis(scale_); }
  Operand zero() const { return AlongAxis(Cast(zero_, ElementType::kReal)); }

  /// For constants: `rule(x, scale, zero)` of each element.
  template <typename Rule>
  Operand Evaluate(ElementType type, const Rule& rule) const {
    std::vector<double> values = x_->values();
    const std::vector<double> scales = scale_->values();
    const std::vector<double> zeros = zero_->values();
    const size_t inner = axis_ < 0 ? values.size() : x_->shape().count(axis_ + 1);
    for (size_t first = 0; first < values.size(); first += inner) {
      const auto scale = static_cast<float>(scales[first / inner % scales.size()]);
      const double zero = zeros[first / inner % zeros.size()];
      for (size_t i = first; i < first + inner; ++i) values[i] = rule(values[i], scale, zero);
    }
    DraftBlob* const result = x_->draft->Constant(x_->shape(), values, type);
    result->scales.assign(scales.begin(), scales.end());
    result->name = x_->name;
    return result;
  }

  /// If a Quantize layer can do the same.
  std::optional<Int8Parameter> AsSettings() const {
    if (axis_ >= 0 || !are_stated()) return std::nullopt;
    const double scale = scale_->values()[0];
    const double zero_point = zero_->values()[0] - least();
    const bool fits = scale >= 0x1p-126 && scale <= 0x1p126 && zero_point >= 0 && zero_point <= 255;
    if (!fits) return std::nullopt;
    Int8Parameter settings;
    settings.set_scale(static_cast<float>(scale));
    settings.set_zero_point(static_cast<std::uint32_t>(zero_point));
    return settings;
  }

 private:
  bool are_stated() const { return scale_->is_constant && zero_->is_constant; }

  Operand AlongAxis(Operand list) const {
    if (list->count() == 1) return list->rank() == 0 ? list : Squeeze(list, {0});
    std::vector<Index> shape(x_->rank() - axis_, 1);
    shape[0] = -1;
    return Reshape(list, shape);
  }

  Operand x_;
  Operand scale_;
  Operand zero_;
  /// -1 if one scale serves all.
  int axis_ = -1;
};

ElementType TypeOfQuantized(Node& node) {
  const int stated = node.Int("output_dtype", 0);
  if (const DraftBlob* zero = node.optional_input(2)) return zero->type();
  if (stated == schema::Tensor::INT8) return ElementType::kInt32;
  if (stated != 0 && stated != schema::Tensor::UINT8)
    throw Unsupported("it must give 8-bit integers");
  return ElementType::kUint8;
}

Operands ImportQuantizeLinear(Node& node) {
  node.Ignore({"saturate", "precision"});
  const ElementType type = TypeOfQuantized(node);
  const LinearScaling scaling(node, type);
  const double least = scaling.least();
  if (scaling.is_constant()) {
    return {scaling.Evaluate(type, [least](double x, float scale, double zero) {
      const double nearest = std::nearbyint(static_cast<float>(x) / scale) + zero;
      return nearest > least ? std::min(nearest, least + 255) : least;
    })};
  }
  DraftBlob* const x = Cast(node.input(0), ElementType::kReal);
  DraftBlob* const nearest =
      Binary("Add", Unary("Round", Binary("Div", x, scaling.scale())), scaling.zero());
  DraftBlob* const y = Cast(Binary("Min", Binary("Max", nearest, least), least + 255), type);
  if (const std::optional<Int8Parameter> settings = scaling.AsSettings()) {
    y->rounded = node.draft().Add(
        "Quantize", {x}, [&](LayerParameter& layer) { *layer.mutable_int8_param() = *settings; });
  }
  return {y};
}

Operands ImportDequantizeLinear(Node& node) {
  node.Ignore({"output_dtype"});
  DraftBlob* const x = node.input(0);
  const LinearScaling scaling(node, x->type());
  if (scaling.is_constant()) {
    DraftBlob* const y = scaling.Evaluate(
        ElementType::kReal,
        [](double b, float scale, double zero) { return static_cast<float>(b - zero) * scale; });
    // ONNX Runtime's suffix would hide the name of the module.
    if (y->name.ends_with("_quantized")) y->name.resize(y->name.rfind('_'));
    y->is_weight = y->rank() > 0;
    return {y};
  }
  const std::optional<Int8Parameter> settings = scaling.AsSettings();
  if (x->rounded != nullptr && settings) {
    const Int8Parameter& earlier = x->rounded->maker->settings.int8_param();
    if (earlier.scale() == settings->scale() && earlier.zero_point() == settings->zero_point()) {
      return {x->rounded};
    }
  }
  return {
      Binary("Mul", Binary("Sub", Cast(x, ElementType::kReal), scaling.zero()), scaling.scale())};
}

[[maybe_unused]] const bool kQuantizationRegistered[] = {
    RegisterOperators({"DequantizeLinear"}, ImportDequantizeLinear),
    RegisterOperators({"QuantizeLinear"}, ImportQuantizeLinear)};

}  // namespace
}  // namespace caffe::onnx
