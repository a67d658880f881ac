#include "caffe/ops/map/map.hpp"

#include <gtest/gtest.h>

#include <cfloat>
#include <cmath>
#include <random>
#include <string>

#include "caffe/ops/norm/moments.hpp"
#include "support/devices.hpp"
#include "support/fast_host.hpp"
#include "support/tensors.hpp"

namespace caffe::testing {
namespace {

using ops::Primitive;
using ops::Role;

struct MapCase {
  std::string name;
  Shape shape;
  ops::AxisSpan channels;
  /// How many parts the partial sums that it reads have.
  Index parts = 3;
  /// The channels around those of the input and of the output.
  Index gap = 0;
};

void PrintTo(const MapCase& map, std::ostream* out) { *out << map.name; }

/// The totals of `parts`, which has shape (parts, channels).
Values TotalsOf(const Context& ctx, const Tensor& parts) {
  const Values values = ValuesOf(ops::Dense(ctx, parts));
  Values totals(parts.shape()[1]);
  for (size_t i = 0; i < values.size(); ++i) totals[i % totals.size()] += values[i];
  return totals;
}

/// Computes t = total(parts) * factors, kept = 0.5 * kept + t, y = x * t and the sums of x * y. Two
/// more maps then record where x > 0, and clear y elsewhere.
class MapTest : public ::testing::TestWithParam<MapCase> {
 protected:
  void Check(const Context& ctx) const {
    const MapCase& map = GetParam();
    const bool is_image = map.channels.last == 2 && !ctx.on_plain_host();
    const Format format{is_image ? Layout::kChannelsLast : Layout::kRowMajor,
                        ctx.activation_type()};
    const Format reals = RowMajor(ctx.real_type());
    ops::Formula formula;
    const int x = formula.Input(0);
    const int total = formula.Input(1);
    const int t = formula.Apply(Primitive::kMultiply, total, formula.Input(2));
    const int y = formula.Apply(Primitive::kMultiply, x, t);
    const ops::MapInput inputs[] = {
        {Role::kElements, Elements(ctx, format, x_)},
        {Role::kPartialSums, MakeTensor(ctx, {map.parts, channels_}, reals, parts_)},
        {Role::kChannels, MakeTensor(ctx, {channels_}, reals, factors_)}};
    ops::MapOutput outputs[] = {
        {Role::kElements, y, Elements(ctx, format, Values(x_.size(), NAN))},
        {Role::kChannels, t, MakeTensor(ctx, {channels_}, reals, factors_), 0.5},
        {.role = Role::kPartialSums,
         .term = formula.Apply(Primitive::kMultiply, x, y),
         .count = channels_}};
    Map(ctx, {map.shape, format, map.channels}, formula, inputs, outputs);

    const double tolerance = ToleranceFor(format.type);
    const Expected expected = Work();
    EXPECT_TRUE(AllClose(ValuesOf(ops::Dense(ctx, outputs[0].tensor)), expected.y, tolerance));
    EXPECT_TRUE(AllClose(ValuesOf(outputs[1].tensor), expected.kept, ToleranceFor(reals.type)));
    EXPECT_TRUE(
        AllClose(TotalsOf(ctx, outputs[2].tensor), expected.sums, ToleranceFor(reals.type)));
    if (!is_image) return;
    Gate(ctx, format, inputs[0].tensor, outputs[0].tensor);
    EXPECT_TRUE(AllClose(ValuesOf(ops::Dense(ctx, outputs[0].tensor)), expected.gated, tolerance));
  }

 private:
  struct Expected {
    Values y, gated, kept, sums;
  };

  Expected Work() const {
    Values t(channels_);
    for (size_t i = 0; i < parts_.size(); ++i)
      t[i % channels_] += parts_[i] * factors_[i % channels_];
    Expected expected{.sums = Values(channels_)};
    for (Index c = 0; c < channels_; ++c) expected.kept.push_back(0.5 * factors_[c] + t[c]);
    const Index inner = GetParam().shape.count(GetParam().channels.last);
    for (size_t i = 0; i < x_.size(); ++i) {
      const size_t c = i / inner % channels_;
      expected.y.push_back(x_[i] * t[c]);
      expected.gated.push_back(x_[i] > 0 ? x_[i] * t[c] : 0);
      expected.sums[c] += x_[i] * x_[i] * t[c];
    }
    return expected;
  }

  static void Gate(const Context& ctx, Format format, const Tensor& x, const Tensor& y) {
    const ops::MapDomain domain{GetParam().shape, format, GetParam().channels};
    ops::Formula test;
    const ops::MapInput input{Role::kElements, x};
    const int value = test.Input(0);
    ops::MapOutput mask{Role::kMask, test.Apply(Primitive::kGreater, value, test.Constant(0))};
    Map(ctx, domain, test, {&input, 1}, {&mask, 1});

    ops::Formula gate;
    const ops::MapInput inputs[] = {{Role::kMask, mask.tensor}, {Role::kElements, y}};
    const int passes = gate.Input(0);
    const int passed = gate.Input(1);
    ops::MapOutput output{Role::kElements,
                          gate.Apply(Primitive::kSelect, passes, passed, gate.Constant(0)), y};
    Map(ctx, domain, gate, inputs, {&output, 1});
  }

  /// With the case's gap, where the layout allows one.
  static Tensor Elements(const Context& ctx, Format format, const Values& values) {
    const MapCase& map = GetParam();
    if (map.gap == 0 || format.layout == Layout::kRowMajor) {
      return MakeTensor(ctx, map.shape, format, values);
    }
    Shape wide = map.shape;
    wide[1] += map.gap;
    Values padded(wide.count(), NAN);
    for (Index n = 0; n < wide[0]; ++n) {
      std::copy_n(&values[n * map.shape.count(1)], map.shape.count(1),
                  &padded[n * wide.count(1) + map.gap * wide.count(2)]);
    }
    return MakeTensor(ctx, wide, format, padded).Channels(map.gap, map.shape[1]);
  }

  const Index channels_ =
      GetParam().shape.count(GetParam().channels.first, GetParam().channels.last);
  const Values x_ = RandomValues(GetParam().shape.count(), 1);
  const Values parts_ = RandomValues(GetParam().parts * channels_, 2, 0.25, 1);
  const Values factors_ = RandomValues(channels_, 3);
};

TEST_P(MapTest, OnTheHost) {
  WithOneThreadAndThree([this] {
    Check(Context::Host(DataType::kDouble));
    OnEveryFastHost([this](const Context& ctx) { Check(ctx); });
  });
}

TEST_P(MapTest, OnTheDevice) {
  REQUIRE_DEVICE();
  for (const Context& ctx : DeviceContexts()) {
    const bool is_common = ctx.activation_type() == DataType::kFloat;
    if (is_common || ctx.device_info().is_gpu || GetParam().name == "images") Check(ctx);
  }
}

const MapCase kMapCases[] = {
    {"images", {2, 16, 5, 3}, {1, 2}},
    {"ragged_last_tile", {2, 172, 5, 3}, {1, 2}},
    {"longer_rows_than_a_block", {3, 1100}, {1, 2}},
    {"odd_channels", {3, 3, 71, 47}, {1, 2}},
    {"many_parts", {2, 32, 9, 7}, {1, 2}, 700},
    {"folded_rows", {8, 7, 5, 3}, {1, 2}},
    {"folded_rows_and_many_parts", {8, 58, 3, 3}, {1, 2}, 700},
    {"each_sample", {3, 12, 5, 5}, {0, 2}},
    {"runs_of_channels", {2, 12, 5, 5}, {1, 2}, 3, 4},
    {"middle_axis", {2, 3, 5, 7}, {2, 3}},
    {"last_axes", {2, 3, 4, 6}, {2, 4}},
    {"one_for_all", {3, 5, 8, 4}, {}},
};

INSTANTIATE_TEST_SUITE_P(Maps, MapTest, ::testing::ValuesIn(kMapCases),
                         ::testing::PrintToStringParamName());

TEST(MomentsTest, AMeanFarFromZeroCostsTheVarianceNoDigits) {
  const Shape shape{4, 8, 9, 7};
  Values values = RandomValues(shape.count(), 4);
  Values squares(shape[1]);
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t c = i / shape.count(2) % shape[1];
    squares[c] += std::pow(values[i] - values[c * shape.count(2)], 2);
  }
  for (double& value : values) value += 1000;
  std::vector<Context> contexts = FloatContexts();
  contexts.push_back(FastHostContext());
  for (const Context& ctx : contexts) {
    const Tensor x = MakeTensor(ctx, shape, ChannelsLast(DataType::kFloat), values);
    EXPECT_TRUE(
        AllClose(TotalsOf(ctx, ops::MeasureMoments(ctx, x, {1, 2}).squares), squares, 1e-4));
  }
}

/// Terms that each read earlier ones, of which the last and one other are outputs.
ops::Formula RandomFormula(std::mt19937& random) {
  using enum Primitive;
  constexpr Primitive kChoices[] = {kAdd, kSubtract, kMultiply, kDivide, kMultiplyAdd, kMax,
                                    kMin, kGreater,  kEqual,    kSelect, kAbs,         kTanh};
  ops::Formula formula;
  std::vector<int> terms = {formula.Input(0), formula.Input(1), formula.Constant(0.5)};
  const auto any = [&] { return terms[random() % terms.size()]; };
  for (auto count = 2 + random() % 60; count > 0; --count) {
    const Primitive primitive = kChoices[random() % std::size(kChoices)];
    const int a = any();
    const int b = ArityOf(primitive) > 1 ? any() : -1;
    const int c = ArityOf(primitive) > 2 ? any() : -1;
    terms.push_back(formula.Apply(primitive, a, b, c));
  }
  return formula;
}

// A small map is interpreted, and a large one may be compiled.
TEST(CompiledMapTest, GivesWhatItsPartsGiveAlone) {
  constexpr Index kPart = 171;
  constexpr Index kParts = 30;
  Values x = RandomValues(kPart, 1);
  Values y = RandomValues(kPart, 2);
  const double special[] = {0, 0.5, NAN, HUGE_VAL, -HUGE_VAL};
  for (size_t i = 0; i < 25; ++i) std::tie(x[i], y[i]) = std::pair(special[i % 5], special[i / 5]);
  OnEveryFastHost([&](const Context& ctx) {
    std::mt19937 random(1);
    for (int trial = 0; trial < 100; ++trial) {
      const ops::Formula formula = RandomFormula(random);
      const auto run = [&](Index parts) {
        const Format format = RowMajor(DataType::kFloat);
        const auto repeated = [&](const Values& values) {
          Values all;
          for (Index i = 0; i < parts; ++i) all.insert(all.end(), values.begin(), values.end());
          return MakeTensor(ctx, {parts * kPart}, format, all);
        };
        const ops::MapInput inputs[] = {{Role::kElements, repeated(x)},
                                        {Role::kElements, repeated(y)}};
        // Many outputs keep many values alive, and the first overwrites an input.
        std::vector<ops::MapOutput> outputs;
        for (int term = formula.size() - 1; term > 2; term -= 7) {
          outputs.push_back(
              {Role::kElements, term, outputs.empty() ? inputs[0].tensor : repeated(x)});
        }
        Map(ctx, {{parts * kPart}, format, {}}, formula, inputs, outputs);
        std::vector<Values> results(outputs.size());
        std::ranges::transform(outputs, results.begin(), [](const ops::MapOutput& output) {
          return ValuesOf(output.tensor);
        });
        return results;
      };
      const std::vector<Values> alone = run(1);
      const std::vector<Values> together = run(kParts);
      for (size_t i = 0; i < alone.size() * kParts * kPart; ++i) {
        const size_t output = i % alone.size();
        const double expected = alone[output][i / alone.size() % kPart];
        const double found = together[output][i / alone.size()];
        ASSERT_TRUE(found == expected || (std::isnan(found) && std::isnan(expected)))
            << "trial " << trial << ": " << found << " for " << expected;
      }
    }
  });
}

// Each value is held to its own size, which AllClose would not do for the small ones.
TEST(FastPrimitiveTest, KeepsItsDigitsOverTheWholeRange) {
  std::vector<float> inputs = {0, HUGE_VALF, -HUGE_VALF, NAN};
  for (float x = 1e-30F; x < 1e4F; x *= 1.03F) inputs.insert(inputs.end(), {x, -x});
  const std::vector<float> others(inputs.rbegin(), inputs.rend());
  for (const Primitive primitive :
       {Primitive::kExp, Primitive::kExpm1, Primitive::kTanh, Primitive::kMax, Primitive::kMin}) {
    std::vector<float> expected(inputs.size());
    ops::Evaluate<float>(
        {primitive, std::ssize(inputs), {inputs.data(), others.data()}, expected.data()});
    OnEveryFastHost([&](const Context& /*ctx*/) {
      std::vector<float> found(inputs.size());
      ops::simd::ActiveKernels().evaluate(
          {primitive, std::ssize(inputs), {inputs.data(), others.data()}, found.data()});
      for (size_t i = 0; i < inputs.size(); ++i) {
        if (found[i] == expected[i] || (std::isnan(found[i]) && std::isnan(expected[i]))) continue;
        ASSERT_NEAR(found[i], expected[i], 3 * FLT_EPSILON * std::abs(expected[i]) + FLT_MIN)
            << NameOf(primitive) << " of " << inputs[i];
      }
    });
  }
}

}  // namespace
}  // namespace caffe::testing
