// Arithmetic, comparisons and logic by element, between bottoms that broadcast.
#include "caffe/base/integers.hpp"
#include "caffe/graph/ops/broadcasting.hpp"
#include "caffe/layers/lowering/traced_layer.hpp"
#include "caffe/layers/tensor/element_types.hpp"

namespace caffe {
namespace {

/// Has the sign of b.
Value Modulo(Value a, Value b) {
  const Value rest = Remainder(a, b);
  return Select(Select(b > 0, rest<0, rest> 0), rest + b, rest);
}

struct Operator {
  const char* type;
  Value (*formula)(Value a, Value b);
  bool gives_bools = false;
};

constexpr Operator kOperators[] = {
    {"Add", [](Value a, Value b) { return a + b; }},
    {"Sub", [](Value a, Value b) { return a - b; }},
    {"Mul", [](Value a, Value b) { return a * b; }},
    {"Div", [](Value a, Value b) { return a / b; }},
    {"Pow", [](Value a, Value b) { return Pow(a, b); }},
    {"Min", [](Value a, Value b) { return Min(a, b); }},
    {"Max", [](Value a, Value b) { return Max(a, b); }},
    {"Mod", Modulo},
    {"FMod", [](Value a, Value b) { return Remainder(a, b); }},
    {"Equal", [](Value a, Value b) { return Equal(a, b); }, true},
    {"Less", [](Value a, Value b) { return a < b; }, true},
    {"Greater", [](Value a, Value b) { return a > b; }, true},
    {"LessOrEqual", [](Value a, Value b) { return (a < b) + Equal(a, b); }, true},
    {"GreaterOrEqual", [](Value a, Value b) { return (a > b) + Equal(a, b); }, true},
    {"And", [](Value a, Value b) { return Select(a, 1 - Equal(b, 0), 0); }, true},
    {"Or", [](Value a, Value b) { return Select(a, 1, 1 - Equal(b, 0)); }, true},
    {"Xor", [](Value a, Value b) { return 1 - Equal(Equal(a, 0), Equal(b, 0)); }, true}};

/// The wider of two types. Reals are wider than any integer.
ElementType Promoted(ElementType a, ElementType b) {
  return a == ElementType::kReal || b == ElementType::kReal ? ElementType::kReal : std::max(a, b);
}

class OperatorLayer final : public TracedLayer {
 public:
  explicit OperatorLayer(LayerBase& owner)
      : TracedLayer(owner, {.bottoms = Arity::Exactly(2 - NumbersOf(owner.layer_param()))}),
        operator_(*std::ranges::find(kOperators, settings().type(), &Operator::type)) {}

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    const OperandParameter& numbers = settings().operand_param();
    const Values x = ExpandAll(bottom);
    const auto everywhere = [&](double number) {
      return Constant(x[0].graph(), x[0].shape(), number);
    };
    return {operator_.formula(numbers.has_first() ? everywhere(numbers.first()) : x.front(),
                              numbers.has_second() ? everywhere(numbers.second()) : x.back())};
  }

 private:
  static int NumbersOf(const LayerParameter& layer) {
    const OperandParameter& numbers = layer.operand_param();
    if (numbers.has_first() && numbers.has_second()) {
      throw ConfigError("operand_param has both first and second, but one must be the bottom");
    }
    return numbers.has_first() || numbers.has_second() ? 1 : 0;
  }

  ElementType TypeOfTop(int /*index*/, Blobs bottom) const override {
    if (operator_.gives_bools) return ElementType::kBool;
    const ElementType type =
        Promoted(bottom[0].element_type(), bottom[bottom.size() - 1].element_type());
    const OperandParameter& numbers = settings().operand_param();
    const float number = numbers.has_first() ? numbers.first() : numbers.second();
    if (type == ElementType::kBool || number != std::trunc(number)) return ElementType::kReal;
    return type;
  }

  const Operator& operator_;
};

/// The second bottom where the first is not 0, and else the third.
class WhereLayer final : public TracedLayer {
 public:
  explicit WhereLayer(LayerBase& owner) : TracedLayer(owner, {.bottoms = Arity::Exactly(3)}) {}

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    const Values x = ExpandAll(bottom);
    return {Select(x[0], x[1], x[2])};
  }

 private:
  ElementType TypeOfTop(int /*index*/, Blobs bottom) const override {
    return Promoted(bottom[1].element_type(), bottom[2].element_type());
  }
};

/// A real becomes an integer by losing its fraction.
class CastLayer final : public TracedLayer {
 public:
  explicit CastLayer(LayerBase& owner)
      : TracedLayer(owner, {}), type_(FromSchema(settings().cast_param().type())) {}

  Values Lower(const Values& bottom, const Values& /*param*/) const override {
    if (type_ == ElementType::kBool) return {1 - Equal(bottom[0], 0)};
    const bool truncates = IsInteger(type_) && type_of_bottom(0) == ElementType::kReal;
    return {truncates ? Truncate(bottom[0]) : bottom[0]};
  }

 private:
  ElementType TypeOfTop(int /*index*/, Blobs /*bottom*/) const override { return type_; }

  ElementType type_;
};

[[maybe_unused]] const bool kOperatorsRegistered =
    std::ranges::all_of(kOperators, [](const Operator& each) {
      return RegisterBuiltinLayer(each.type, [](LayerBase& owner) -> std::unique_ptr<BuiltinLayer> {
        return std::make_unique<OperatorLayer>(owner);
      });
    });
CAFFE_REGISTER_LAYER(Cast, CastLayer);
CAFFE_REGISTER_LAYER(Where, WhereLayer);

}  // namespace
}  // namespace caffe
