#include "caffe/ops/norm/channel_norm.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <string>

#include "caffe/base/error.hpp"
#include "support/devices.hpp"
#include "support/fast_host.hpp"
#include "support/tensors.hpp"

namespace caffe::testing {
namespace {

/// BatchNorm, Scale, a residual sum and a rectifier, forward and backward.
struct FusedNormCase {
  std::string name;
  Shape shape;
  bool from_batch = true;
  Index moment_parts = 0;  ///< If set, the statistics come as a convolution would leave them.
  bool residual = false;
  ops::Rectifier rectifier;
  bool add = false;
  bool every_type = false;
};

void PrintTo(const FusedNormCase& fused, std::ostream* out) { *out << fused.name; }

/// Sums of the values and of their squares, dealt out over the parts in turn.
Values MomentsInParts(const Values& x, const Shape& shape, Index parts) {
  Values moments(parts * 2 * shape[1]);
  for (Index i = 0; i < shape.count(); ++i) {
    const Index at = i % parts * 2 * shape[1] + i / shape.count(2) % shape[1];
    moments[at] += x[i];
    moments[at + shape[1]] += x[i] * x[i];
  }
  return moments;
}

std::map<std::string, Values> RunFusedNorm(Context ctx, const FusedNormCase& fused) {
  const Index channels = fused.shape[1];
  const Format format =
      ctx.on_host() ? RowMajor(ctx.real_type()) : ChannelsLast(ctx.activation_type());
  const Format reals = RowMajor(ctx.real_type());
  std::uint64_t seed = 0;
  const auto image = [&] {
    return MakeTensor(ctx, fused.shape, format, RandomValues(fused.shape.count(), ++seed, -1, 2));
  };
  const auto operand = [&](Index count) {
    return MakeTensor(ctx, {count}, reals, RandomValues(count, ++seed, 0.5, 1.5));
  };

  const Tensor x = image();
  const Tensor residual = fused.residual ? image() : Tensor();
  const ops::ChannelAffine affine{operand(channels), operand(channels), operand(channels)};
  const ops::RunningStatistics running{operand(channels), operand(channels), operand(1)};
  Tensor moments;
  if (fused.moment_parts > 0) {
    moments = MakeTensor(ctx, {fused.moment_parts, 2, channels}, reals,
                         MomentsInParts(ValuesOf(x), fused.shape, fused.moment_parts));
  }
  const Tensor y = PoisonedTensor(ctx, fused.shape, format);
  Tensor gate;
  Tensor* const wanted_gate = residual ? &gate : nullptr;
  ops::ChannelTransform transform;
  if (fused.from_batch) {
    const ops::BatchRule rule{
        .affine = affine, .variance_epsilon = 1e-3, .running = running, .decay = 0.9};
    transform =
        ops::NormalizeBatch(ctx, x, moments, rule, residual, fused.rectifier, y, wanted_gate);
  } else {
    transform = ops::TransformFromRunning(ctx, channels, affine, 1e-3, running);
    ops::ApplyTransform(ctx, x, transform, residual, fused.rectifier, y, wanted_gate);
  }

  const ops::TransformGradients gradients{
      .x = {image(), fused.add},
      .residual = residual ? PoisonedTensor(ctx, fused.shape, format) : Tensor(),
      .gamma = {operand(channels), fused.add},
      .beta = {operand(channels), fused.add},
      .offset = {operand(channels), fused.add}};
  ops::ApplyTransformGradient(ctx, x, transform, fused.rectifier, gate, image(), gradients);
  return {{"y", ValuesOf(y)},
          {"mean_sum", ValuesOf(running.mean_sum)},
          {"variance_sum", ValuesOf(running.variance_sum)},
          {"weight", ValuesOf(running.weight)},
          {"dx", ValuesOf(gradients.x.tensor)},
          {"dresidual", residual ? ValuesOf(gradients.residual) : Values()},
          {"dgamma", ValuesOf(gradients.gamma.tensor)},
          {"dbeta", ValuesOf(gradients.beta.tensor)},
          {"doffset", ValuesOf(gradients.offset.tensor)}};
}

class FusedNormTest : public ::testing::TestWithParam<FusedNormCase> {};

TEST_P(FusedNormTest, DeviceMatchesHost) {
  REQUIRE_DEVICE();
  const auto expected = RunFusedNorm(Context::Host(DataType::kDouble), GetParam());
  for (const Context& ctx : DeviceContexts()) {
    const DataType type = ctx.activation_type();
    if (type != DataType::kFloat && !GetParam().every_type) continue;
    for (const auto& [name, values] : RunFusedNorm(ctx, GetParam())) {
      EXPECT_TRUE(AllClose(values, expected.at(name), ToleranceFor(type)))
          << name << " in " << NameOf(type);
    }
  }
}

TEST_P(FusedNormTest, FastHostMatchesHost) {
  const auto expected = RunFusedNorm(Context::Host(DataType::kDouble), GetParam());
  OnEveryFastHost([&](const Context& ctx) {
    WithOneThreadAndThree([&] {
      for (const auto& [name, values] : RunFusedNorm(ctx, GetParam())) {
        EXPECT_TRUE(AllClose(values, expected.at(name), ToleranceFor(DataType::kFloat))) << name;
      }
    });
  });
}

constexpr ops::Rectifier kPlainRelu{.negative_slope = 0};

const FusedNormCase kFusedNormCases[] = {
    {.name = "recomputed_gate",
     .shape = {3, 24, 9, 7},
     .rectifier = kPlainRelu,
     .every_type = true},
    {.name = "recorded_gate",
     .shape = {3, 24, 9, 7},
     .residual = true,
     .rectifier = kPlainRelu,
     .every_type = true},
    {.name = "ragged_last_tile", .shape = {2, 172, 5, 3}, .rectifier = {0, 1.5}},
    {.name = "several_tiles", .shape = {2, 144, 5, 3}, .residual = true, .rectifier = {0, 1.5}},
    {.name = "many_parts", .shape = {2, 32, 71, 47}, .rectifier = {.negative_slope = 0.25}},
    {.name = "odd_channels_adding",
     .shape = {2, 3, 11, 5},
     .residual = true,
     .rectifier = {.negative_slope = 0.25},
     .add = true},
    {.name = "few_moments", .shape = {2, 12, 5, 5}, .moment_parts = 3, .rectifier = kPlainRelu},
    {.name = "thousands_of_moments",
     .shape = {2, 12, 40, 40},
     .moment_parts = 2501,
     .rectifier = kPlainRelu},
    {.name = "stored_statistics",
     .shape = {3, 12, 7},
     .from_batch = false,
     .rectifier = kPlainRelu},
    {.name = "stored_statistics_with_residual",
     .shape = {3, 12},
     .from_batch = false,
     .residual = true,
     .rectifier = kPlainRelu,
     .add = true},
};
INSTANTIATE_TEST_SUITE_P(ChannelNorm, FusedNormTest, ::testing::ValuesIn(kFusedNormCases),
                         ::testing::PrintToStringParamName());

std::vector<Context> EveryNormContext() {
  std::vector<Context> contexts = FloatContexts();
  contexts.push_back(FastHostContext());
  return contexts;
}

Tensor FloatTensor(const Context& ctx, const Shape& shape, const Values& values) {
  return MakeTensor(ctx, shape, ChannelsLast(DataType::kFloat), values);
}

TEST(ChannelNormTest, RunningStatisticsSurviveAMeanFarFromZero) {
  for (Context ctx : EveryNormContext()) {
    const Tensor x = FloatTensor(ctx, {4, 1}, {100001, 100002, 100004, 100005});
    const ops::RunningStatistics running{FloatTensor(ctx, {1}, {8}), FloatTensor(ctx, {1}, {6}),
                                         FloatTensor(ctx, {1}, {4})};
    const ops::BatchRule rule{
        .affine = {.offset = FloatTensor(ctx, {1}, {-3})}, .running = running, .decay = 0.5};
    ops::NormalizeBatch(ctx, x, {}, rule, {}, {}, x);
    EXPECT_EQ(ValuesOf(running.mean_sum), Values{4 + 100003 - 3});
    EXPECT_TRUE(AllClose(ValuesOf(running.variance_sum), Values{3 + 10.0 / 3}, 1e-6));
    EXPECT_EQ(ValuesOf(running.weight), Values{3});
  }
}

TEST(ChannelNormTest, BiasGradientStopsBelowZeroAndAtTheCeiling) {
  for (Context ctx : EveryNormContext()) {
    const Tensor y = FloatTensor(ctx, {2, 3}, {0, 1, 6, 2, 5, 0});
    const Tensor dy = FloatTensor(ctx, {2, 3}, {1, 2, 3, 4, 5, 6});
    const Tensor dbias = FloatTensor(ctx, {3}, {10, 20, 30});
    ops::RectifiedBiasGradient(ctx, y, {0, 6}, dy, dy, {dbias, /*add=*/true});
    EXPECT_EQ(ValuesOf(dy), (Values{0, 2, 0, 4, 5, 0}));
    EXPECT_EQ(ValuesOf(dbias), (Values{14, 27, 30}));
  }
}

TEST(ChannelNormTest, WithoutARectifierAnInfiniteInputKeepsItsGradient) {
  Context ctx = Context::Host(DataType::kFloat);
  const Tensor x = FloatTensor(ctx, {2, 1}, {HUGE_VAL, -HUGE_VAL});
  const Tensor dx = PoisonedTensor(ctx, x.shape(), x.format());
  ops::ApplyTransformGradient(ctx, x, {}, {}, {}, FloatTensor(ctx, {2, 1}, {3, 5}), {.x = {dx}});
  EXPECT_EQ(ValuesOf(dx), (Values{3, 5}));
}

TEST(ChannelNormTest, WritesAndReadsARunOfChannels) {
  REQUIRE_DEVICE();
  Context ctx(TestDevice(), DataType::kFloat);
  const auto image = [&](Index channels, const Values& values) {
    return MakeTensor(ctx, {1, channels, 2}, ChannelsLast(DataType::kFloat), values);
  };
  const Tensor x = image(2, {1, -2, -3, 4});
  const Tensor joined = image(3, {9, 9, 9, 9, 9, 9});
  ops::ApplyTransform(ctx, x, {}, {}, kPlainRelu, joined.Channels(1, 2));
  EXPECT_EQ(ValuesOf(joined), (Values{9, 9, 1, 0, 0, 4}));

  const Tensor dy = image(4, {1, 2, 3, 4, 5, 6, 7, 8}).Channels(2, 2);
  const Tensor dbias = FloatTensor(ctx, {2}, {0, 0});
  ops::RectifiedBiasGradient(ctx, joined.Channels(1, 2), kPlainRelu, dy, x, {dbias});
  EXPECT_EQ(ValuesOf(x), (Values{5, 0, 0, 8}));
  EXPECT_EQ(ValuesOf(dbias), (Values{5, 8}));
}

TEST(ChannelNormTest, AGateHasOnlyTwoStates) {
  Context ctx = Context::Host(DataType::kFloat);
  const Tensor x = FloatTensor(ctx, {1, 1}, {1});
  Tensor gate;
  EXPECT_THROW(ops::ApplyTransform(ctx, x, {}, {}, {0.5, 6}, x, &gate), ConfigError);
}

}  // namespace
}  // namespace caffe::testing
