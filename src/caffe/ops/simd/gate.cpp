// Runs a formula on symbols, each of which is factor(x) * (offset + curve(argument(x))).
#include "caffe/ops/simd/gate.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

namespace caffe::ops::simd {
namespace {

/// The coefficients of a polynomial, from the constant up.
using Cubic = std::array<double, 4>;

int DegreeOf(const Cubic& p) {
  int degree = 3;
  while (degree > 0 && p[degree] == 0) --degree;
  return degree;
}

Cubic ScaledCubic(Cubic p, double factor) {
  for (double& coefficient : p) coefficient *= factor;
  return p;
}

struct GateSymbol {
  /// With kNone, the symbol is its factor.
  enum Curve { kNone, kExp, kLogistic, kTanh, kErf, kClamp };

  bool is_constant() const { return curve == kNone && DegreeOf(factor) == 0; }
  bool is_bare_curve() const { return factor == Cubic{1} && offset == 0; }

  Cubic factor = {};
  Curve curve = kNone;
  Cubic argument = {};
  double offset = 0;
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
};

using MaybeSymbol = std::optional<GateSymbol>;

MaybeSymbol ProductOfSymbols(const GateSymbol& a, const GateSymbol& b) {
  if (b.curve != GateSymbol::kNone) {
    return a.curve == GateSymbol::kNone ? ProductOfSymbols(b, a) : std::nullopt;
  }
  if (DegreeOf(a.factor) + DegreeOf(b.factor) > 3) return std::nullopt;
  GateSymbol product = a;
  product.factor = {};
  for (int i = 0; i <= 3; ++i) {
    for (int j = 0; i + j <= 3; ++j) product.factor[i + j] += a.factor[i] * b.factor[j];
  }
  return product;
}

MaybeSymbol SumOfSymbols(GateSymbol a, const GateSymbol& b) {
  if (b.curve != GateSymbol::kNone) {
    return a.curve == GateSymbol::kNone ? SumOfSymbols(b, a) : std::nullopt;
  }
  if (a.curve == GateSymbol::kNone) {
    for (int i = 0; i <= 3; ++i) a.factor[i] += b.factor[i];
    return a;
  }
  // As in x + x * tanh(t), the summand must be a multiple of the factor.
  const int degree = DegreeOf(a.factor);
  const double ratio = b.factor[degree] / a.factor[degree];
  if (ScaledCubic(a.factor, ratio) != b.factor) return std::nullopt;
  a.offset += ratio;
  return a;
}

MaybeSymbol QuotientOfSymbols(const GateSymbol& a, const GateSymbol& b) {
  if (DegreeOf(b.factor) > 0) return std::nullopt;
  GateSymbol inverse{{1 / b.factor[0]}};
  if (b.curve != GateSymbol::kNone) {
    if (b.curve != GateSymbol::kExp || b.offset != 1) return std::nullopt;
    inverse.curve = GateSymbol::kLogistic;
    inverse.argument = ScaledCubic(b.argument, -1);
  }
  return ProductOfSymbols(a, inverse);
}

MaybeSymbol CurveOfSymbol(GateSymbol::Curve curve, const GateSymbol& a) {
  if (a.curve != GateSymbol::kNone) return std::nullopt;
  return GateSymbol{{1}, curve, a.factor};
}

MaybeSymbol BoundedSymbol(Primitive primitive, const GateSymbol& a, const GateSymbol& b) {
  if (!b.is_constant()) return a.is_constant() ? BoundedSymbol(primitive, b, a) : std::nullopt;
  MaybeSymbol clamp = a.curve == GateSymbol::kClamp ? a : CurveOfSymbol(GateSymbol::kClamp, a);
  const double bound = b.factor[0];
  if (!clamp || !clamp->is_bare_curve() || !(clamp->low <= bound && bound <= clamp->high)) {
    return std::nullopt;
  }
  (primitive == Primitive::kMax ? clamp->low : clamp->high) = bound;
  return clamp;
}

MaybeSymbol ApplyToSymbols(Primitive primitive, const GateSymbol& a, const GateSymbol& b) {
  switch (primitive) {
    case Primitive::kAdd:
      return SumOfSymbols(a, b);
    case Primitive::kMultiply:
      return ProductOfSymbols(a, b);
    case Primitive::kDivide:
      return QuotientOfSymbols(a, b);
    case Primitive::kMax:
    case Primitive::kMin:
      return BoundedSymbol(primitive, a, b);
    case Primitive::kPower:
      if (!b.is_constant() || b.factor[0] != 3 || a.curve != GateSymbol::kNone ||
          a.factor != Cubic{0, 1}) {
        return std::nullopt;
      }
      return GateSymbol{{0, 0, 0, 1}};
    case Primitive::kExp:
      return CurveOfSymbol(GateSymbol::kExp, a);
    case Primitive::kTanh:
      return CurveOfSymbol(GateSymbol::kTanh, a);
    case Primitive::kErf:
      return CurveOfSymbol(GateSymbol::kErf, a);
    default:
      return std::nullopt;
  }
}

std::optional<Gate> GateOfSymbol(GateSymbol y) {
  if (y.curve == GateSymbol::kTanh && y.offset == 1) {
    y = {ScaledCubic(y.factor, 2), GateSymbol::kLogistic, ScaledCubic(y.argument, 2)};
  }
  const bool is_logistic = y.curve == GateSymbol::kLogistic;
  const bool is_erf = y.curve == GateSymbol::kErf;
  const int degree = DegreeOf(y.factor);
  if (!(is_logistic || is_erf || y.curve == GateSymbol::kClamp) || y.offset != (is_erf ? 1 : 0) ||
      degree > 1 || (degree == 1 && y.factor[0] != 0) || y.argument[2] != 0 ||
      (!is_logistic && y.argument[3] != 0)) {
    return std::nullopt;
  }
  const auto rounded = [](double value) { return static_cast<float>(value); };
  const Gate gate{.curve = is_logistic ? Gate::Curve::kLogistic
                           : is_erf    ? Gate::Curve::kErf
                                       : Gate::Curve::kClamp,
                  .multiplies_x = degree == 1,
                  .factor = rounded(y.factor[degree]),
                  .cubic = rounded(y.argument[3]),
                  .slope = rounded(y.argument[1]),
                  .offset = rounded(y.argument[0]),
                  .low = rounded(y.low),
                  .high = rounded(y.high)};
  // Constants that were gathered may have left the range of a float.
  if (!std::isnormal(gate.factor) || !std::isnormal(gate.slope) ||
      !std::isfinite(gate.cubic + gate.offset)) {
    return std::nullopt;
  }
  return gate;
}

}  // namespace

std::optional<Gate> GateOf(const Formula& formula) {
  std::vector<GateSymbol> symbols;
  symbols.reserve(formula.size());
  for (const Formula::Term& term : formula.terms) {
    MaybeSymbol symbol;
    if (term.kind == Formula::Kind::kConstant) {
      symbol = GateSymbol{{term.constant}};
    } else if (term.kind == Formula::Kind::kPrimitive) {
      const auto [a, b, c] = term.arguments;
      symbol = ApplyToSymbols(term.primitive, symbols[a], symbols[b < 0 ? a : b]);
    } else if (term.input == 0) {
      symbol = GateSymbol{{0, 1}};
    }
    if (!symbol) return std::nullopt;
    symbols.push_back(*symbol);
  }
  return GateOfSymbol(symbols.back());
}

}  // namespace caffe::ops::simd
