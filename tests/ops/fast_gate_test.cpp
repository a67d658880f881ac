// The activations that the fast host recognises in formulas, against those formulas in double.
#include <cfloat>
#include <cmath>
#include <functional>
#include <numbers>
#include <random>

#include "caffe/ops/map/map.hpp"
#include "caffe/ops/simd/gate.hpp"
#include "support/fast_host.hpp"
#include "support/tensors.hpp"

namespace caffe::testing {
namespace {

using enum ops::Primitive;

/// Writes a formula of x.
struct Spelling {
  int K(double value) { return formula.Constant(value); }
  int Of(ops::Primitive primitive, int a, int b = -1) { return formula.Apply(primitive, a, b); }
  int Times(int a, double factor) { return Of(kMultiply, a, K(factor)); }
  int Plus(int a, double summand) { return Of(kAdd, a, K(summand)); }
  int TimesX(int a) { return Of(kMultiply, x, a); }
  int Logistic(int t) { return Of(kDivide, K(1), Plus(Of(kExp, Times(t, -1)), 1)); }

  ops::Formula formula;
  int x = formula.Input(0);
};

ops::Formula Spelled(const std::function<int(Spelling&)>& write) {
  Spelling spelling;
  write(spelling);
  return spelling.formula;
}

std::vector<ops::Formula> UsualGates() {
  using std::numbers::sqrt2;
  return {Spelled([](Spelling& s) { return s.Logistic(s.x); }),
          Spelled([](Spelling& s) { return s.TimesX(s.Logistic(s.Times(s.x, 1.702))); }),
          Spelled([](Spelling& s) {
            return s.Of(kMin, s.K(1), s.Of(kMax, s.K(0), s.Plus(s.Times(s.x, 0.2), 0.5)));
          }),
          Spelled([](Spelling& s) {
            const int clipped = s.Of(kMin, s.Of(kMax, s.Plus(s.x, 3), s.K(0)), s.K(6));
            return s.Of(kDivide, s.TimesX(clipped), s.K(6));
          }),
          Spelled([](Spelling& s) {
            return s.TimesX(s.Plus(s.Times(s.Of(kErf, s.Times(s.x, 1 / sqrt2)), 0.5), 0.5));
          }),
          Spelled([](Spelling& s) {
            return s.Times(s.TimesX(s.Plus(s.Of(kErf, s.Of(kDivide, s.x, s.K(sqrt2))), 1)), 0.5);
          }),
          Spelled([](Spelling& s) {
            const int cubic = s.Of(kAdd, s.x, s.Times(s.Of(kPower, s.x, s.K(3)), 0.044715));
            return s.Of(kMultiply, s.Times(s.x, 0.5),
                        s.Plus(s.Of(kTanh, s.Times(cubic, 0.7979)), 1));
          })};
}

Values MappedValues(const Context& ctx, const ops::Formula& formula, const Values& x) {
  const Format format = RowMajor(ctx.real_type());
  const ops::MapInput input{ops::Role::kElements, MakeTensor(ctx, {std::ssize(x)}, format, x)};
  ops::MapOutput output{ops::Role::kElements, formula.size() - 1, ctx.AllocateLike(input.tensor)};
  ops::Map(ctx, {input.tensor.shape(), format}, formula, {&input, 1}, {&output, 1});
  return ValuesOf(output.tensor);
}

Values GatedValues(const ops::simd::Gate& gate, const Values& x) {
  std::vector<float> values(x.begin(), x.end());
  ops::simd::ActiveKernels().apply_gate(gate, {values.data()}, 1, std::ssize(x), {values.data()});
  return {values.begin(), values.end()};
}

/// Within a few roundings of the result, or of the curve's range times x.
void ExpectLikeInDouble(const Values& found, const ops::Formula& formula, const Values& x) {
  const Values expected = MappedValues(Context::Host(DataType::kDouble), formula, x);
  for (size_t i = 0; i < x.size(); ++i) {
    if (found[i] == expected[i] || (std::isnan(found[i]) && std::isnan(expected[i]))) continue;
    const double size = std::abs(expected[i]) + std::min(std::abs(x[i]), 8.0);
    ASSERT_NEAR(found[i], expected[i], 4 * FLT_EPSILON * size) << "for " << x[i];
  }
}

Values AllMagnitudes() {
  Values x = {0, HUGE_VAL, -HUGE_VAL, NAN};
  for (float value = 1e-30F; value < 1e30F; value *= 1.03F) x.insert(x.end(), {value, -value});
  return x;
}

TEST(FastGateTest, KnowsTheUsualActivationsOverTheWholeRange) {
  const Values x = AllMagnitudes();
  int number = 0;
  for (const ops::Formula& formula : UsualGates()) {
    SCOPED_TRACE(number++);
    const ops::simd::Gate gate =
        ops::simd::GateOf(formula).value_or(ops::simd::Gate{.factor = NAN});
    OnEveryFastHost(
        [&](const Context& /*ctx*/) { ExpectLikeInDouble(GatedValues(gate, x), formula, x); });
  }
}

TEST(FastGateTest, AMapFusesALogisticAndKeepsItsSmallValues) {
  const Values x = AllMagnitudes();
  const Values tail = RandomValues(301, 1, -80, -10);
  OnEveryFastHost([&](const Context& ctx) {
    for (const ops::Formula& formula : {UsualGates()[0], UsualGates()[1]}) {
      ExpectLikeInDouble(MappedValues(ctx, formula, x), formula, x);
    }
    const Values found = MappedValues(ctx, UsualGates()[0], tail);
    for (size_t i = 0; i < tail.size(); ++i)
      ASSERT_NEAR(found[i] * (1 + std::exp(-tail[i])), 1, 1e-5);
  });
}

TEST(FastGateTest, WhateverItRecognisesIsRight) {
  constexpr ops::Primitive kChoices[] = {kAdd, kAdd, kMultiply, kMultiply, kDivide, kMax,
                                         kMin, kExp, kTanh,     kErf,      kPower};
  const Values x = RandomValues(37, 2, -3, 3);
  std::mt19937 random(1);
  int gates = 0;
  for (int trial = 0; trial < 20000; ++trial) {
    Spelling s;
    int last = s.x;
    for (auto count = 1 + random() % 5; count > 0; --count) {
      const ops::Primitive primitive = kChoices[random() % std::size(kChoices)];
      const int others[] = {s.x, s.x, s.K(1), s.K(1), s.K(-0.5), s.K(3)};
      int other = ArityOf(primitive) > 1 ? others[random() % std::size(others)] : -1;
      if (other >= 0 && random() % 2 == 0) std::swap(last, other);
      last = s.Of(primitive, last, other);
    }
    const std::optional<ops::simd::Gate> gate = ops::simd::GateOf(s.formula);
    if (!gate) continue;
    ++gates;
    ASSERT_TRUE(AllClose(GatedValues(*gate, x),
                         MappedValues(Context::Host(DataType::kDouble), s.formula, x), 1e-5))
        << "trial " << trial;
  }
  EXPECT_GT(gates, 500);
}

}  // namespace
}  // namespace caffe::testing
