#include "caffe/ops/map/formula.hpp"

#include <cmath>
#include <iterator>

namespace caffe::ops {
namespace {

struct PrimitiveInfo {
  std::string_view name;
  int arity;
};

constexpr PrimitiveInfo kPrimitives[] = {
    {"ADD", 2},   {"SUBTRACT", 2}, {"MULTIPLY", 2}, {"DIVIDE", 2},    {"MULTIPLY_ADD", 3},
    {"MAX", 2},   {"MIN", 2},      {"POWER", 2},    {"REMAINDER", 2}, {"GREATER", 2},
    {"EQUAL", 2}, {"SELECT", 3},   {"ABS", 1},      {"SQRT", 1},      {"EXP", 1},
    {"EXPM1", 1}, {"LOG", 1},      {"LOG1P", 1},    {"TANH", 1},      {"ERF", 1},
    {"SIN", 1},   {"COS", 1},      {"ATAN", 1},     {"FLOOR", 1},     {"ROUND", 1}};

/// Which terms must be worked out for `results`, given those that have a name already.
std::vector<bool> TermsToCompute(const Formula& formula, const std::vector<std::string>& names,
                                 const std::vector<int>& results) {
  std::vector<bool> needed(formula.size());
  for (const int term : results) needed[term] = true;
  for (int term = formula.size() - 1; term >= 0; --term) {
    needed[term] = needed[term] && names[term].empty();
    for (const int argument : formula.terms[term].arguments) {
      if (needed[term] && argument >= 0) needed[argument] = true;
    }
  }
  return needed;
}

std::string ConstantSource(double value, std::vector<double>& constants) {
  if (value == 0 || value == 1) return value == 0 ? "0" : "1";
  constants.push_back(value);
  return fmt::format("k[{}]", constants.size() - 1);
}

}  // namespace

std::string_view NameOf(Primitive primitive) {
  return kPrimitives[static_cast<int>(primitive)].name;
}

int ArityOf(Primitive primitive) { return kPrimitives[static_cast<int>(primitive)].arity; }

template <typename T>
void Evaluate(const PrimitiveCall<T>& call) {
  const T* const a = call.arguments[0];
  const T* const b = call.arguments[1];
  const T* const c = call.arguments[2];
  const auto each = [&call](const auto& value_at) {
    for (Index i = 0; i < call.count; ++i) call.result[i] = value_at(i);
  };
  switch (call.primitive) {
    case Primitive::kAdd:
      return each([=](Index i) { return a[i] + b[i]; });
    case Primitive::kSubtract:
      return each([=](Index i) { return a[i] - b[i]; });
    case Primitive::kMultiply:
      return each([=](Index i) { return a[i] * b[i]; });
    case Primitive::kDivide:
      return each([=](Index i) { return a[i] / b[i]; });
    case Primitive::kMultiplyAdd:
      return each([=](Index i) { return a[i] * b[i] + c[i]; });
    case Primitive::kMax:
      return each([=](Index i) { return a[i] < b[i] || std::isnan(b[i]) ? b[i] : a[i]; });
    case Primitive::kMin:
      return each([=](Index i) { return a[i] > b[i] || std::isnan(b[i]) ? b[i] : a[i]; });
    case Primitive::kPower:
      return each([=](Index i) { return std::pow(a[i], b[i]); });
    case Primitive::kRemainder:
      return each([=](Index i) { return std::fmod(a[i], b[i]); });
    case Primitive::kEqual:
      return each([=](Index i) { return a[i] == b[i] ? T{1} : T{0}; });
    case Primitive::kGreater:
      return each([=](Index i) { return a[i] > b[i] ? T{1} : T{0}; });
    case Primitive::kSelect:
      return each([=](Index i) { return a[i] != 0 ? b[i] : c[i]; });
    case Primitive::kAbs:
      return each([=](Index i) { return std::abs(a[i]); });
    case Primitive::kSqrt:
      return each([=](Index i) { return std::sqrt(a[i]); });
    case Primitive::kExp:
      return each([=](Index i) { return std::exp(a[i]); });
    case Primitive::kExpm1:
      return each([=](Index i) { return std::expm1(a[i]); });
    case Primitive::kLog:
      return each([=](Index i) { return std::log(a[i]); });
    case Primitive::kLog1p:
      return each([=](Index i) { return std::log1p(a[i]); });
    case Primitive::kTanh:
      return each([=](Index i) { return std::tanh(a[i]); });
    case Primitive::kErf:
      return each([=](Index i) { return std::erf(a[i]); });
    case Primitive::kSin:
      return each([=](Index i) { return std::sin(a[i]); });
    case Primitive::kCos:
      return each([=](Index i) { return std::cos(a[i]); });
    case Primitive::kAtan:
      return each([=](Index i) { return std::atan(a[i]); });
    case Primitive::kFloor:
      return each([=](Index i) { return std::floor(a[i]); });
    case Primitive::kRound:
      return each([=](Index i) { return std::nearbyint(a[i]); });
  }
}

template void Evaluate(const PrimitiveCall<float>&);
template void Evaluate(const PrimitiveCall<double>&);

std::string FormulaSource(const Formula& formula, std::string_view name, std::string_view type,
                          const std::vector<int>& arguments, const std::vector<int>& results,
                          std::vector<double>& constants) {
  std::vector<std::string> names(formula.size());
  for (size_t i = 0; i < arguments.size(); ++i) names[arguments[i]] = fmt::format("x[{}]", i);
  const std::vector<bool> needed = TermsToCompute(formula, names, results);

  std::string source = fmt::format(
      "INLINE void {0}(const {1}* x, const real* k, {1}* y) {{\n  typedef {1} term_t;\n", name,
      type);
  const auto out = std::back_inserter(source);
  for (int position = 0, computed = 0; position < formula.size(); ++position) {
    if (!needed[position]) continue;
    const Formula::Term& term = formula.terms[position];
    names[position] = fmt::format("t{}", computed++);
    fmt::format_to(out, "  const term_t {} = ", names[position]);
    if (term.kind == Formula::Kind::kConstant) {
      fmt::format_to(out, "(term_t)({}", ConstantSource(term.constant, constants));
    } else {
      fmt::format_to(out, "APPLY_{}({}", NameOf(term.primitive), names[term.arguments[0]]);
      for (int i = 1; i < ArityOf(term.primitive); ++i) source += ", " + names[term.arguments[i]];
    }
    source += ");\n";
  }
  for (size_t i = 0; i < results.size(); ++i) {
    fmt::format_to(out, "  y[{}] = {};\n", i, names[results[i]]);
  }
  return source + "}\n";
}

}  // namespace caffe::ops
