// The layers that apply one function to every element. A formula here is all that one needs in
// order to run, to be differentiated and to fuse, on the host and on devices.
#include <cmath>

#include "caffe/layers/lowering/lowered_layer.hpp"

namespace caffe {
namespace {

Value AbsValFormula(Value x, const LayerParameter& /*layer*/) { return Abs(x); }

/// ln(1 + exp(x)), without overflow.
Value BNLLFormula(Value x, const LayerParameter& /*layer*/) {
  return WithDerivative(Max(x, 0) + Log1p(Exp(-Abs(x))), x, Sigmoid(x));
}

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

using ActivationFormula = Value (*)(Value x, const LayerParameter& layer);

class ActivationLayer final : public LoweredLayer {
 public:
  ActivationLayer(LayerBase& owner, ActivationFormula formula)
      : LoweredLayer(owner, {.allows_in_place = true}), formula_(formula) {
    // Has the formula check its settings now.
    graph::Graph trial;
    formula_(Constant(trial, {}, 0), settings());
  }

  void Reshape(Blobs bottom, Blobs top) override { top[0].Reshape(bottom[0].shape()); }

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    return {formula_(bottom[0], settings())};
  }

 private:
  ActivationFormula formula_;
};

template <ActivationFormula kFormula>
bool RegisterActivation(const char* type) {
  return RegisterBuiltinLayer(type, [](LayerBase& owner) -> std::unique_ptr<BuiltinLayer> {
    return std::make_unique<ActivationLayer>(owner, kFormula);
  });
}

[[maybe_unused]] const bool kActivationsRegistered[] = {
    RegisterActivation<AbsValFormula>("AbsVal"),
    RegisterActivation<BNLLFormula>("BNLL"),
    RegisterActivation<ClipFormula>("Clip"),
    RegisterActivation<ELUFormula>("ELU"),
    RegisterActivation<ExpFormula>("Exp"),
    RegisterActivation<LogFormula>("Log"),
    RegisterActivation<PowerFormula>("Power"),
    RegisterActivation<ReLUFormula>("ReLU"),
    RegisterActivation<ReLU6Formula>("ReLU6"),
    RegisterActivation<SigmoidFormula>("Sigmoid"),
    RegisterActivation<SwishFormula>("Swish"),
    RegisterActivation<TanHFormula>("TanH"),
    RegisterActivation<ThresholdFormula>("Threshold")};

}  // namespace
}  // namespace caffe
