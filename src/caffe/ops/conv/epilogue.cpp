#include "caffe/ops/conv/epilogue.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "caffe/base/error.hpp"
#include "caffe/ops/map/map.hpp"
#include "caffe/ops/simd/gate.hpp"

namespace caffe::ops {
namespace {

enum class EpiloguePart { kScale = 1, kShift = 2, kResidual = 4, kActivation = 8 };

/// epilogue.clh's epilogue_values_t.
struct EpilogueValues {
  /// The activation's constants come first, in the kernel's type.
  static constexpr size_t kLeadingReals = 4;
  std::int32_t scale_offset, shift_offset, residual_offset, operand_offset;
  std::int32_t parts;
  std::int32_t unused = 0;
};

EpilogueValues ValuesOfEpilogue(const Epilogue& epilogue) {
  const auto offset = [](const Tensor& tensor) {
    if (!std::in_range<std::int32_t>(tensor.offset())) {
      throw DeviceError("an offset of {} exceeds what kernels can index. Use a smaller batch.",
                        tensor.offset());
    }
    return static_cast<std::int32_t>(tensor.offset());
  };
  const auto bit = [](const auto& is_present, EpiloguePart part) {
    return is_present ? static_cast<std::int32_t>(part) : 0;
  };
  return {.scale_offset = offset(epilogue.scale),
          .shift_offset = offset(epilogue.shift),
          .residual_offset = offset(epilogue.residual),
          .operand_offset = offset(epilogue.activation.operand),
          .parts = bit(epilogue.scale, EpiloguePart::kScale) |
                   bit(epilogue.shift, EpiloguePart::kShift) |
                   bit(epilogue.residual, EpiloguePart::kResidual) |
                   bit(!epilogue.activation.is_identity(), EpiloguePart::kActivation)};
}

/// Matches a formula, from its last term, against min(x > 0 ? x : slope * x, ceiling).
class ClampMatcher {
 public:
  explicit ClampMatcher(const Formula& formula) : terms_(formula.terms) {}

  std::optional<Activation> Match() const {
    Activation clamp;
    int term = static_cast<int>(terms_.size()) - 1;
    if (const std::optional<double> ceiling = SecondConstant(term, Primitive::kMin)) {
      clamp.ceiling = *ceiling;
      term = terms_[term].arguments[0];
    }
    if (IsElement(term)) return clamp;
    const auto [test, positive, negative] = terms_[term].arguments;
    if (SecondConstant(term, Primitive::kMax) == 0.0 && IsElement(test)) {
      clamp.negative_slope = 0;
      return clamp;
    }
    if (!Is(term, Primitive::kSelect) || !IsElement(positive) ||
        !Is(negative, Primitive::kMultiply) || SecondConstant(test, Primitive::kGreater) != 0.0 ||
        !IsElement(terms_[test].arguments[0])) {
      return std::nullopt;
    }
    const auto [first, second, none] = terms_[negative].arguments;
    const Formula::Term& slope = terms_[IsElement(first) ? second : first];
    if (slope.kind != Formula::Kind::kConstant || !(IsElement(first) || IsElement(second))) {
      return std::nullopt;
    }
    clamp.negative_slope = slope.constant;
    return clamp;
  }

 private:
  bool IsElement(int term) const { return terms_[term].input == 0; }

  bool Is(int term, Primitive primitive) const {
    return terms_[term].kind == Formula::Kind::kPrimitive && terms_[term].primitive == primitive;
  }

  std::optional<double> SecondConstant(int term, Primitive primitive) const {
    if (!Is(term, primitive)) return std::nullopt;
    const Formula::Term& second = terms_[terms_[term].arguments[1]];
    return second.kind == Formula::Kind::kConstant ? std::optional(second.constant) : std::nullopt;
  }

  const std::vector<Formula::Term>& terms_;
};

/// Sets `constants` to what the source reads.
std::string ActivationSource(const Formula& formula, std::vector<double>& constants) {
  std::vector<int> arguments;
  for (int term = 0; term < formula.size(); ++term) {
    if (formula.terms[term].kind == Formula::Kind::kInput) arguments.push_back(term);
  }
  return FormulaSource(formula, "activation_formula", "realv", arguments, {formula.size() - 1},
                       constants);
}

std::vector<double> ConstantsOf(const Activation& activation) {
  std::vector<double> constants;
  if (activation.formula == nullptr) return {activation.negative_slope, activation.ceiling};
  ActivationSource(*activation.formula, constants);
  return constants;
}

/// Appends the function of the term `x` to a map's formula, and returns its last term.
int AppendActivation(const Activation& activation, int x, Formula& formula,
                     std::vector<MapInput>& inputs) {
  if (activation.formula == nullptr) {
    if (activation.is_identity()) return x;
    const int zero = formula.Constant(0);
    const int slope = formula.Constant(activation.negative_slope);
    const int leaked = formula.Apply(Primitive::kMultiply, x, slope);
    const int positive = formula.Apply(Primitive::kGreater, x, zero);
    const int y = formula.Apply(Primitive::kSelect, positive, x, leaked);
    return formula.Apply(Primitive::kMin, y, formula.Constant(activation.ceiling));
  }
  std::vector<int> renamed;
  for (Formula::Term term : activation.formula->terms) {
    for (int& argument : term.arguments) argument = argument < 0 ? -1 : renamed[argument];
    if (term.input > 0) {
      inputs.push_back({Role::kChannels, activation.operand});
      term.input = static_cast<int>(inputs.size()) - 1;
    }
    renamed.push_back(term.input == 0 ? x : formula.Append(term));
  }
  return renamed.back();
}

}  // namespace

Activation Activation::Of(const Formula& formula, Tensor operand) {
  if (formula.size() == 0) return {};
  return ClampMatcher(formula).Match().value_or(
      Activation{.formula = &formula, .operand = std::move(operand)});
}

bool Activation::runs_in_kernels(const Context& ctx) const {
  if (formula == nullptr) return true;
  if (ctx.on_host()) return ctx.fast_host && simd::GateOf(*formula).has_value();
  // Kernels read the operand in vectors of any width.
  constexpr Index kWidestVector = 16;
  return operand.offset() % kWidestVector == 0 &&
         ConstantsOf(*this).size() <= EpilogueValues::kLeadingReals;
}

void Epilogue::Bind(Arguments& arguments) const {
  for (const Tensor* tensor : {&scale, &shift, &residual, &activation.operand}) {
    tensor->RequireDense();
    arguments.AddBuffer(tensor->memory().get(), false);
  }
  const size_t first = arguments.entries().size();
  std::vector<double> constants = ConstantsOf(activation);
  constants.resize(EpilogueValues::kLeadingReals);
  for (const double constant : constants) arguments.AddReal(constant);
  arguments.AddPlain(ValuesOfEpilogue(*this));
  arguments.JoinValues(first);
  if (activation.formula == nullptr) return;
  constants.clear();
  const std::string header = activation.operand ? "#define ACTIVATION_HAS_OPERAND\n" : "";
  arguments.Replace("ops/conv/activation.clh",
                    header + ActivationSource(*activation.formula, constants));
}

void ApplyEpilogue(const Context& ctx, const Epilogue& epilogue, const Tensor& sums,
                   const Tensor& result) {
  Formula formula;
  std::vector<MapInput> inputs = {{Role::kElements, sums}};
  int value = formula.Input(0);
  const auto apply = [&](Primitive primitive, Role role, const Tensor& operand) {
    if (!operand) return;
    inputs.push_back({role, operand});
    value = formula.Apply(primitive, value, formula.Input(static_cast<int>(inputs.size()) - 1));
  };
  apply(Primitive::kMultiply, Role::kChannels, epilogue.scale);
  apply(Primitive::kAdd, Role::kChannels, epilogue.shift);
  apply(Primitive::kAdd, Role::kElements, epilogue.residual);
  MapOutput output{Role::kElements, AppendActivation(epilogue.activation, value, formula, inputs),
                   result};
  Map(ctx, {sums.shape(), ChannelsLast(sums.type()), {1, 2}}, formula, inputs, {&output, 1});
}

}  // namespace caffe::ops
