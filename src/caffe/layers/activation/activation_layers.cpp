// The layers that apply one function to every element. A formula here is all that one needs in
// order to run, to be differentiated and to fuse, on the host and on devices.
#include <cmath>
#include <numbers>

#include "caffe/layers/lowering/lowered_layer.hpp"

namespace caffe {
namespace {

Value AbsValFormula(Value x, const LayerParameter& /*layer*/) { return Abs(x); }

/// ln(1 + exp(x)), without overflow.
Value BNLLFormula(Value x, const LayerParameter& /*layer*/) {
  return WithDerivative(Max(x, 0) + Log1p(Exp(-Abs(x))), x, Sigmoid(x));
}

Value MishFormula(Value x, const LayerParameter& layer) { return x * Tanh(BNLLFormula(x, layer)); }

/// The gradient passes at the bounds too.
Value ClipFormula(Value x, const LayerParameter& layer) {
  const ClipParameter& clip = layer.clip_param();
  if (!clip.has_min() || !clip.has_max()) throw ConfigError("clip_param needs both min and max");
  if (clip.min() > clip.max()) {
    throw ConfigError("clip_param.min ({}) exceeds max ({})", clip.min(), clip.max());
  }
  return Min(Max(x, clip.min()), clip.max());
}

Value ELUFormula(Value x, const LayerParameter& layer) {
  // The branch that is not taken must stay finite, or its zero gradient would be NaN.
  return Select(x > 0, x, Expm1(Min(x, 0)) * layer.elu_param().alpha());
}

Value GELUFormula(Value x, const LayerParameter& layer) {
  using std::numbers::inv_sqrtpi, std::numbers::sqrt2;
  if (layer.gelu_param().approximate()) {
    return x * Sigmoid(x * (x * x * 0.044715 + 1) * (2 * sqrt2 * inv_sqrtpi));
  }
  return x * (Erf(x * (1 / sqrt2)) * 0.5 + 0.5);
}

Value HardSigmoidFormula(Value x, const LayerParameter& layer) {
  const HardSigmoidParameter& given = layer.hard_sigmoid_param();
  return Min(1, Max(0, x * given.alpha() + given.beta()));
}

Value HardSwishFormula(Value x, const LayerParameter& /*layer*/) {
  return x * Min(1, Max(0, x * (1.0 / 6) + 0.5));
}

/// The natural logarithm of a `base` setting, where -1 stands for e.
double LogOfBase(double base) {
  if (base == -1) return 1;
  if (base > 0) return std::log(base);
  throw ConfigError("base is {}, but must be positive, or -1 for e", base);
}

Value ExpFormula(Value x, const LayerParameter& layer) {
  const ExpParameter& given = layer.exp_param();
  const double log_base = LogOfBase(given.base());
  return Exp(x * (log_base * given.scale()) + log_base * given.shift());
}

Value LogFormula(Value x, const LayerParameter& layer) {
  const LogParameter& given = layer.log_param();
  if (given.base() == 1) throw ConfigError("log_param.base is 1, to which there is no logarithm");
  return Log(x * given.scale() + given.shift()) * (1 / LogOfBase(given.base()));
}

Value PowerFormula(Value x, const LayerParameter& layer) {
  const PowerParameter& given = layer.power_param();
  // For a constant, the general formula could make the derivative 0 * infinity.
  if (given.power() == 0 || given.scale() == 0) {
    return x * 0 + std::pow(double{given.shift()}, double{given.power()});
  }
  const Value base = x * given.scale() + given.shift();
  return given.power() == 1 ? base : Pow(base, given.power());
}

Value ReLUFormula(Value x, const LayerParameter& layer) {
  return Relu(x, layer.relu_param().negative_slope());
}

Value ReLU6Formula(Value x, const LayerParameter& layer) {
  const double slope = layer.has_relu6_param() ? layer.relu6_param().negative_slope()
                                               : layer.relu_param().negative_slope();
  const Value y = Min(Relu(x, slope), 6);
  return WithDerivative(
      y, x, slope == 0 ? Select((y > 0) * (y < 6), 1, 0) : Select(x > 0, 1, slope) * (y < 6));
}

Value SigmoidFormula(Value x, const LayerParameter& /*layer*/) { return Sigmoid(x); }

Value SwishFormula(Value x, const LayerParameter& layer) {
  return x * Sigmoid(x * layer.swish_param().beta());
}

Value TanHFormula(Value x, const LayerParameter& /*layer*/) { return Tanh(x); }

Value ThresholdFormula(Value x, const LayerParameter& layer) {
  return x > layer.threshold_param().threshold();
}

Value Asin(Value x) {
  const Value cosine = Sqrt((1 - x) * (1 + x));
  return WithDerivative(Atan(x / cosine), x, 1 / cosine);
}

Value Acos(Value x) {
  return WithDerivative(Atan(Sqrt((1 - x) / (1 + x))) * 2, x, -1 / Sqrt((1 - x) * (1 + x)));
}

Value Asinh(Value x) {
  const Value root = Sqrt(x * x + 1);
  // Beyond that bound, the square would add nothing, or overflow.
  const Value size =
      Select(Abs(x) > 0x1p40, Log(Abs(x)) + std::numbers::ln2, Log1p(Abs(x) + x * x / (root + 1)));
  return WithDerivative(Select(x < 0, -size, size), x, 1 / root);
}

Value Acosh(Value x) { return Log1p((x - 1) + Sqrt(x - 1) * Sqrt(x + 1)); }
Value Atanh(Value x) { return (Log1p(x) - Log1p(-x)) * 0.5; }
Value Sinh(Value x) { return (Expm1(x) - Expm1(-x)) * 0.5; }
Value Cosh(Value x) { return (Exp(x) + Exp(-x)) * 0.5; }
Value Tan(Value x) { return Sin(x) / Cos(x); }
Value Softsign(Value x) { return x / (Abs(x) + 1); }
Value Reciprocal(Value x) { return 1 / x; }
Value Neg(Value x) { return -x; }
Value Sign(Value x) { return (x > 0) - (x < 0); }
Value IsNaN(Value x) { return 1 - Equal(x, x); }
Value Not(Value x) { return Equal(x, 0); }

template <Value (*kFunction)(Value)>
Value WithoutSettings(Value x, const LayerParameter& /*layer*/) {
  return kFunction(x);
}

/// What the top holds: reals, what the bottom holds, or bools.
enum class Yields { kReals, kAlike, kBools };

using ActivationFormula = Value (*)(Value x, const LayerParameter& layer);

class ActivationLayer final : public LoweredLayer {
 public:
  ActivationLayer(LayerBase& owner, ActivationFormula formula, Yields yields)
      : LoweredLayer(owner, {.allows_in_place = yields != Yields::kBools,
                             .keeps_element_type = yields == Yields::kAlike}),
        formula_(formula),
        yields_(yields) {
    // Has the formula check its settings now.
    graph::Graph trial;
    formula_(Constant(trial, {}, 0), settings());
  }

  void Reshape(Blobs bottom, Blobs top) override { top[0].Reshape(bottom[0].shape()); }

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    return {formula_(bottom[0], settings())};
  }

 private:
  ElementType TypeOfTop(int index, Blobs bottom) const override {
    return yields_ == Yields::kBools ? ElementType::kBool : LoweredLayer::TypeOfTop(index, bottom);
  }

  ActivationFormula formula_;
  Yields yields_;
};

template <ActivationFormula kFormula, Yields kYields = Yields::kReals>
bool RegisterActivation(const char* type) {
  return RegisterBuiltinLayer(type, [](LayerBase& owner) -> std::unique_ptr<BuiltinLayer> {
    return std::make_unique<ActivationLayer>(owner, kFormula, kYields);
  });
}

[[maybe_unused]] const bool kActivationsRegistered[] = {
    RegisterActivation<AbsValFormula, Yields::kAlike>("AbsVal"),
    RegisterActivation<BNLLFormula>("BNLL"),
    RegisterActivation<ClipFormula>("Clip"),
    RegisterActivation<ELUFormula>("ELU"),
    RegisterActivation<ExpFormula>("Exp"),
    RegisterActivation<GELUFormula>("GELU"),
    RegisterActivation<HardSigmoidFormula>("HardSigmoid"),
    RegisterActivation<HardSwishFormula>("HardSwish"),
    RegisterActivation<LogFormula>("Log"),
    RegisterActivation<MishFormula>("Mish"),
    RegisterActivation<PowerFormula>("Power"),
    RegisterActivation<ReLUFormula>("ReLU"),
    RegisterActivation<ReLU6Formula>("ReLU6"),
    RegisterActivation<SigmoidFormula>("Sigmoid"),
    RegisterActivation<SwishFormula>("Swish"),
    RegisterActivation<TanHFormula>("TanH"),
    RegisterActivation<ThresholdFormula>("Threshold"),
    RegisterActivation<WithoutSettings<Acos>>("Acos"),
    RegisterActivation<WithoutSettings<Acosh>>("Acosh"),
    RegisterActivation<WithoutSettings<Asin>>("Asin"),
    RegisterActivation<WithoutSettings<Asinh>>("Asinh"),
    RegisterActivation<WithoutSettings<graph::Atan>>("Atan"),
    RegisterActivation<WithoutSettings<Atanh>>("Atanh"),
    RegisterActivation<WithoutSettings<graph::Ceil>>("Ceil"),
    RegisterActivation<WithoutSettings<graph::Cos>>("Cos"),
    RegisterActivation<WithoutSettings<Cosh>>("Cosh"),
    RegisterActivation<WithoutSettings<graph::Erf>>("Erf"),
    RegisterActivation<WithoutSettings<graph::Expm1>>("Expm1"),
    RegisterActivation<WithoutSettings<graph::Floor>>("Floor"),
    RegisterActivation<WithoutSettings<graph::Log1p>>("Log1p"),
    RegisterActivation<WithoutSettings<Reciprocal>>("Reciprocal"),
    RegisterActivation<WithoutSettings<graph::Round>>("Round"),
    RegisterActivation<WithoutSettings<graph::Sin>>("Sin"),
    RegisterActivation<WithoutSettings<Sinh>>("Sinh"),
    RegisterActivation<WithoutSettings<Softsign>>("Softsign"),
    RegisterActivation<WithoutSettings<graph::Sqrt>>("Sqrt"),
    RegisterActivation<WithoutSettings<Tan>>("Tan"),
    RegisterActivation<WithoutSettings<Neg>, Yields::kAlike>("Neg"),
    RegisterActivation<WithoutSettings<Sign>, Yields::kAlike>("Sign"),
    RegisterActivation<WithoutSettings<IsNaN>, Yields::kBools>("IsNaN"),
    RegisterActivation<WithoutSettings<Not>, Yields::kBools>("Not")};

}  // namespace
}  // namespace caffe
