#include <cmath>
#include <limits>

#include "caffe/onnx/operators.hpp"

namespace caffe::onnx {
namespace {

constexpr float kFloatInfinity = std::numeric_limits<float>::infinity();

Operands ImportUnary(Node& node) {
  static const std::map<std::string, std::string> kCaffeNames = {
      {"Abs", "AbsVal"}, {"Softplus", "BNLL"}, {"Tanh", "TanH"}};
  const auto renamed = kCaffeNames.find(node.op_type());
  DraftBlob* const x = node.input(0);
  return {Cast(Unary(renamed != kCaffeNames.end() ? renamed->second : node.op_type(), x),
               node.op_type() == "IsNaN" ? ElementType::kBool : x->type())};
}

Operands ImportBinary(Node& node) {
  const std::string type = node.op_type() == "Mod" && node.Flag("fmod") ? "FMod" : node.op_type();
  DraftBlob* const y = Binary(type, node.input(0), node.input(1));
  return {type == "Pow" ? Cast(y, node.input(0)->type()) : y};
}

Operands ImportVariadic(Node& node) {
  const bool adds = node.op_type() == "Sum" || node.op_type() == "Mean";
  const Operands terms = node.inputs();
  Operand y = terms[0];
  for (size_t i = 1; i < terms.size(); ++i) y = Binary(adds ? "Add" : node.op_type(), y, terms[i]);
  return {node.op_type() == "Mean" ? Binary("Div", y, static_cast<double>(terms.size())) : y};
}

Operands ImportRelu(Node& node) {
  DraftBlob* const x = node.input(0);
  if (!x->is_real()) return {Binary("Max", x, 0.0)};
  return {node.draft().Add("ReLU", {x}, [&](LayerParameter& layer) {
    if (node.op_type() == "LeakyRelu")
      layer.mutable_relu_param()->set_negative_slope(node.Float("alpha", 0.01F));
  })};
}

Operand Elu(Operand x, float alpha) {
  return x->draft->Add("ELU", {x},
                       [&](LayerParameter& layer) { layer.mutable_elu_param()->set_alpha(alpha); });
}

Operands ImportElu(Node& node) {
  DraftBlob* const x = node.input(0);
  if (node.op_type() == "Selu") {
    return {
        Binary("Mul", Elu(x, node.Float("alpha", 1.67326324F)), node.Float("gamma", 1.05070099F))};
  }
  const float alpha = node.Float("alpha", 1);
  if (node.op_type() == "Elu") return {Elu(x, alpha)};
  if (alpha <= 0) throw Unsupported("alpha must be positive");
  return {Binary("Mul", Elu(Binary("Div", x, alpha), 1), alpha)};
}

Operands ImportPRelu(Node& node) {
  DraftBlob* const x = node.input(0);
  DraftBlob* const slopes = node.input(1);
  const int channels = slopes->rank() - x->rank() + 1;
  const bool is_shared = slopes->count() == 1;
  const bool goes_by_channel =
      channels >= 0 && channels < slopes->rank() && slopes->shape()[channels] == slopes->count();
  if (!slopes->is_constant || !x->is_real() || x->rank() < 2 || !(is_shared || goes_by_channel)) {
    return {Where(Binary("Less", x, 0.0), Binary("Mul", x, slopes), x)};
  }
  return node.draft().Add(
      "PReLU", {x},
      [&](LayerParameter& layer) { layer.mutable_prelu_param()->set_channel_shared(is_shared); }, 1,
      {slopes});
}

Operands ImportClip(Node& node) {
  DraftBlob* const x = node.input(0);
  const auto bound = [&](size_t input, std::string_view name, float otherwise) {
    DraftBlob* const given = node.optional_input(input);
    return given != nullptr ? given : node.draft().Constant({}, {node.Float(name, otherwise)});
  };
  DraftBlob* const low = bound(1, "min", -kFloatInfinity);
  DraftBlob* const high = bound(2, "max", kFloatInfinity);
  const auto is_stated = [](Operand limit) { return limit->is_constant && limit->count() == 1; };
  if (!x->is_real() || !is_stated(low) || !is_stated(high) ||
      !(low->values()[0] <= high->values()[0])) {
    DraftBlob* const raised = x->is_real() || !low->is_real() ? Binary("Max", x, low) : x;
    return {x->is_real() || !high->is_real() ? Binary("Min", raised, high) : raised};
  }
  if (low->values()[0] == 0 && high->values()[0] == 6) return {Unary("ReLU6", x)};
  return {node.draft().Add("Clip", {x}, [&](LayerParameter& layer) {
    layer.mutable_clip_param()->set_min(static_cast<float>(low->values()[0]));
    layer.mutable_clip_param()->set_max(static_cast<float>(high->values()[0]));
  })};
}

Operands ImportHardSigmoid(Node& node) {
  return {node.draft().Add("HardSigmoid", {node.input(0)}, [&](LayerParameter& layer) {
    layer.mutable_hard_sigmoid_param()->set_alpha(node.Float("alpha", 0.2F));
    layer.mutable_hard_sigmoid_param()->set_beta(node.Float("beta", 0.5F));
  })};
}

/// GeGLU and SwiGLU multiply the activation by a second input.
Operand Gated(Node& node, Operand activation) {
  return node.op_type().ends_with("GLU") ? Binary("Mul", activation, node.input(1)) : activation;
}

Operands ImportGelu(Node& node) {
  return {Gated(node, node.draft().Add("GELU", {node.input(0)}, [&](LayerParameter& layer) {
    layer.mutable_gelu_param()->set_approximate(node.Choice("approximate", {"none", "tanh"}) == 1);
  }))};
}

Operands ImportSwish(Node& node) {
  return {Gated(node, node.draft().Add("Swish", {node.input(0)}, [&](LayerParameter& layer) {
    layer.mutable_swish_param()->set_beta(node.Float("alpha", 1));
  }))};
}

Operands ImportThresholdedRelu(Node& node) {
  DraftBlob* const x = node.input(0);
  return {Where(Binary("Greater", x, node.Float("alpha", 1)), x, Number(x, 0))};
}

Operands ImportShrink(Node& node) {
  DraftBlob* const x = Cast(node.input(0), ElementType::kReal);
  const float bound = node.Float("lambd", 0.5F);
  const float bias = node.Float("bias", 0);
  DraftBlob* const upper = Where(Binary("Greater", x, bound), Binary("Sub", x, bias), Number(x, 0));
  return {
      Cast(Where(Binary("Less", x, -bound), Binary("Add", x, bias), upper), node.input(0)->type())};
}

Operands ImportIsInf(Node& node) {
  DraftBlob* const x = node.input(0);
  const auto equals = [&](std::string_view flag, float infinity) {
    return node.Flag(flag, true) ? Binary("Equal", x, infinity)
                                 : Binary("Less", x, -std::numeric_limits<double>::infinity());
  };
  return {Binary("Or", equals("detect_positive", kFloatInfinity),
                 equals("detect_negative", -kFloatInfinity))};
}

Operands ImportCast(Node& node) {
  node.Ignore({"saturate", "round_mode"});
  return {Cast(node.input(0), node.op_type() == "Cast" ? ElementTypeOf(node.Int("to", 0))
                                                       : node.input(1)->type())};
}

Operands ImportWhere(Node& node) { return {Where(node.input(0), node.input(1), node.input(2))}; }

/// The net's phase decides whether it drops anything.
Operands ImportDropout(Node& node) {
  const DraftBlob* const trains = node.constant_input(2, "training_mode");
  const DraftBlob* const given = node.constant_input(1, "the ratio");
  const float ratio = given != nullptr && given->count() == 1
                          ? static_cast<float>(given->values()[0])
                          : node.Float("ratio", 0.5F);
  const bool drops = trains != nullptr && trains->values() != std::vector<double>{0} && ratio > 0;
  if (drops && (node.Has("seed") || node.wants_output(1))) {
    throw Unsupported("no layer gives its mask, or takes a seed for it");
  }
  node.Ignore({"seed"});
  DraftBlob* const x = node.input(0);
  Operands outputs = {ratio == 0 ? x : node.draft().Add("Dropout", {x}, [&](LayerParameter& layer) {
    layer.mutable_dropout_param()->set_dropout_ratio(ratio);
  })};
  if (node.wants_output(1)) {
    const ElementType type = node.opset() < 10 ? ElementType::kReal : ElementType::kBool;
    outputs.push_back(Expand(node.draft().Constant({}, {1}, type), ShapeOf(x)));
  }
  return outputs;
}

[[maybe_unused]] const bool kElementwiseRegistered[] = {
    RegisterOperators(
        {"Abs",  "Acos",  "Acosh", "Asin",     "Asinh",    "Atan",       "Atanh",     "Ceil",
         "Cos",  "Cosh",  "Erf",   "Exp",      "Expm1",    "Floor",      "HardSwish", "IsNaN",
         "Log",  "Log1p", "Mish",  "Neg",      "Not",      "Reciprocal", "Round",     "Sigmoid",
         "Sign", "Sin",   "Sinh",  "Softplus", "Softsign", "Sqrt",       "Tan",       "Tanh"},
        ImportUnary),
    RegisterOperators({"Add", "And", "Div", "Equal", "Greater", "GreaterOrEqual", "Less",
                       "LessOrEqual", "Mod", "Mul", "Or", "Pow", "Sub", "Xor"},
                      ImportBinary),
    RegisterOperators({"Max", "Mean", "Min", "Sum"}, ImportVariadic),
    RegisterOperators({"LeakyRelu", "Relu"}, ImportRelu),
    RegisterOperators({"Celu", "Elu", "Selu"}, ImportElu),
    RegisterOperators({"Cast", "CastLike"}, ImportCast),
    RegisterOperators({"Clip"}, ImportClip),
    RegisterOperators({"Dropout"}, ImportDropout),
    RegisterOperators({"GeGLU", "Gelu"}, ImportGelu),
    RegisterOperators({"HardSigmoid"}, ImportHardSigmoid),
    RegisterOperators({"IsInf"}, ImportIsInf),
    RegisterOperators({"PRelu"}, ImportPRelu),
    RegisterOperators({"Shrink"}, ImportShrink),
    RegisterOperators({"SwiGLU", "Swish"}, ImportSwish),
    RegisterOperators({"ThresholdedRelu"}, ImportThresholdedRelu),
    RegisterOperators({"Where"}, ImportWhere)};

}  // namespace
}  // namespace caffe::onnx
