// Device kernels against the host reference. tests/solver checks the rules' arithmetic itself.
#include "caffe/ops/update/update.hpp"

#include <cmath>
#include <limits>

#include "caffe/error.hpp"
#include "caffe/ops/update/loss_terms.hpp"
#include "support/devices.hpp"
#include "support/tensors.hpp"

namespace caffe::testing {
namespace {

constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();
constexpr Index kUpdateBlockSize = 8448;

/// One element, a ragged vector, and two tiles with one element more.
const std::vector<ops::Segment> kUpdateSegments = {
    {0, 1, 1, 1}, {64, 67, 2, 0}, {192, 8193, 0.5F, 3}};

/// Gaps between segments hold NaN, which must reach no result.
Values WithPoisonedGaps(const Values& source) {
  Values values(kUpdateBlockSize, kNotANumber);
  for (const ops::Segment& segment : kUpdateSegments) {
    std::copy_n(source.begin() + segment.offset, segment.count, values.begin() + segment.offset);
  }
  return values;
}

Values WithoutGaps(const Values& block) {
  Values values;
  for (const ops::Segment& segment : kUpdateSegments) {
    const auto first = block.begin() + segment.offset;
    values.insert(values.end(), first, first + segment.count);
  }
  return values;
}

Values SegmentValues(const Tensor& tensor) { return WithoutGaps(ValuesOf(tensor)); }

Tensor RealTensor(const Context& ctx, const Values& values) {
  return MakeTensor(ctx, {std::ssize(values)}, RowMajor(ctx.real_type()), values);
}

ops::ParameterBlock MakeUpdateBlock(const Context& ctx) {
  const auto random = [&](std::uint64_t seed, double low) {
    return RealTensor(ctx, WithPoisonedGaps(RandomValues(kUpdateBlockSize, seed, low)));
  };
  ops::ParameterBlock block;
  block.segments = kUpdateSegments;
  block.values = random(1, -1);
  block.gradients = random(2, -1);
  block.history = {random(3, 0), random(4, 0), {}};
  if (!ctx.on_host()) {
    block.tiles = ops::CutIntoTiles(ctx, kUpdateSegments);
    block.first_tiles = ops::FirstTiles(ctx, kUpdateSegments);
  }
  if (ctx.activation_type() != ctx.real_type()) {
    block.narrow_values = PoisonedTensor(ctx, {kUpdateBlockSize}, RowMajor(ctx.activation_type()));
  }
  return block;
}

ops::UpdateSettings SettingsOfRule(ops::UpdateRule rule, bool decay_is_l1 = false) {
  return {.rule = rule,
          .rate = 0.3,
          .correction = 0.7,
          .trust_coefficient = 0.4,
          .momentum = 0.8,
          .momentum2 = 0.9,
          .delta = 0.01,
          .gradient_factor = 0.5,
          .weight_decay = 0.2,
          .decay_is_l1 = decay_is_l1,
          .keep_update = true};
}

void ExpectUpdateMatchesHost(const Context& ctx, const ops::UpdateSettings& settings) {
  const Context host = Context::Host(ctx.real_type());
  const ops::ParameterBlock expected = MakeUpdateBlock(host);
  const ops::ParameterBlock actual = MakeUpdateBlock(ctx);
  ops::Update(host, settings, expected, RealTensor(host, {0.75}));
  ops::Update(ctx, settings, actual, RealTensor(ctx, {0.75}));
  const auto expect_close = [](const Tensor& a, const Tensor& b) {
    EXPECT_TRUE(AllClose(SegmentValues(a), SegmentValues(b), ToleranceFor(a.type())));
  };
  expect_close(actual.values, expected.values);
  expect_close(actual.gradients, expected.gradients);
  expect_close(actual.history[0], expected.history[0]);
  expect_close(actual.history[1], expected.history[1]);
  if (actual.narrow_values) expect_close(actual.narrow_values, expected.values);
}

TEST(UpdateOpTest, EveryRuleMatchesTheHost) {
  REQUIRE_DEVICE();
  using enum ops::UpdateRule;
  for (const ops::UpdateRule rule :
       {kSgd, kNesterov, kAdaGrad, kRmsProp, kAdaDelta, kAdam, kAdamW, kLars, kLamb}) {
    SCOPED_TRACE(static_cast<int>(rule));
    for (const bool l1 : {false, true}) {
      if (l1 && (ops::DecouplesDecay(rule) || ops::UsesTrust(rule))) continue;
      ExpectUpdateMatchesHost({TestDevice(), DataType::kFloat}, SettingsOfRule(rule, l1));
    }
  }
}

TEST(UpdateOpTest, EveryTypeMatchesTheHost) {
  REQUIRE_DEVICE();
  for (const Context& ctx : DeviceContexts()) {
    SCOPED_TRACE(NameOf(ctx.activation_type()));
    ExpectUpdateMatchesHost(ctx, SettingsOfRule(ops::UpdateRule::kSgd));
  }
}

TEST(UpdateOpTest, GradientsStayUnlessTheUpdateIsKept) {
  for (const Context& ctx : FloatContexts()) {
    const ops::ParameterBlock block = MakeUpdateBlock(ctx);
    const Values gradients = SegmentValues(block.gradients);
    ops::UpdateSettings settings = SettingsOfRule(ops::UpdateRule::kSgd);
    settings.keep_update = false;
    ops::Update(ctx, settings, block, {});
    EXPECT_EQ(SegmentValues(block.gradients), gradients);
  }
}

TEST(UpdateOpTest, NegativeVerdictSkipsTheStep) {
  for (const Context& ctx : FloatContexts()) {
    const ops::ParameterBlock block = MakeUpdateBlock(ctx);
    const Values values = SegmentValues(block.values);
    const Values history = SegmentValues(block.history[0]);
    ops::Update(ctx, SettingsOfRule(ops::UpdateRule::kSgd), block, RealTensor(ctx, {-1}));
    EXPECT_EQ(SegmentValues(block.values), values);
    EXPECT_EQ(SegmentValues(block.history[0]), history);
    EXPECT_EQ(SegmentValues(block.gradients), Values(values.size(), 0));
  }
}

TEST(JudgeGradientsTest, ClipsTheNormOfAllBlocksWithoutTheLossScale) {
  for (const Context& ctx : FloatContexts()) {
    const std::array blocks = {MakeUpdateBlock(ctx), MakeUpdateBlock(ctx)};
    double squares = 0;
    for (const double g : SegmentValues(blocks[0].gradients)) squares += 2 * g * g;
    const double norm = std::sqrt(squares);
    const auto factor = [&](double max_norm, const Tensor& scale) {
      return ValuesOf(ops::JudgeGradients(ctx, blocks, max_norm, scale))[0];
    };
    EXPECT_NEAR(factor(norm / 4, {}), 0.25, 1e-6);
    EXPECT_EQ(factor(norm * 2, {}), 1);
    EXPECT_EQ(factor(-1, RealTensor(ctx, {8, 0})), 0.125);
    EXPECT_NEAR(factor(norm / 16, RealTensor(ctx, {8, 0})), 0.0625, 1e-6);
  }
}

TEST(JudgeGradientsTest, LossScaleGrowsWithPatienceAndHalvesOnOverflow) {
  for (const Context& ctx : FloatContexts()) {
    std::array blocks = {MakeUpdateBlock(ctx)};
    const auto judge = [&](const Tensor& scale) {
      return ValuesOf(ops::JudgeGradients(ctx, blocks, -1, scale))[0];
    };
    const Tensor scale = RealTensor(ctx, {1, ops::kLossScalePatience - 2});
    judge(scale);
    EXPECT_EQ(ValuesOf(scale), (Values{1, ops::kLossScalePatience - 1}));
    EXPECT_EQ(judge(scale), 1);
    EXPECT_EQ(ValuesOf(scale), (Values{2, 0}));

    Values gradients(kUpdateBlockSize, 0);
    gradients[192 + 8192] = std::numeric_limits<double>::infinity();
    blocks[0].gradients = RealTensor(ctx, gradients);
    EXPECT_LT(judge(scale), 0);
    EXPECT_EQ(ValuesOf(scale), (Values{1, 0}));
    EXPECT_THROW(judge(scale), Error);
  }
}

TEST(LossTermsTest, WeightedSumOverwritesOrAdds) {
  for (const Context& ctx : FloatContexts()) {
    const Tensor totals = RealTensor(ctx, {7, kNotANumber});
    ops::WeightedSum(ctx, 0.5, RealTensor(ctx, Values(1001, 2)), {totals.Slice(1, 1), false});
    ops::WeightedSum(ctx, -2, RealTensor(ctx, {3}), {totals.Slice(1, 1), true});
    EXPECT_EQ(ValuesOf(totals), (Values{7, 995}));
  }
}

TEST(LossTermsTest, FillScaledMultipliesTheWeight) {
  for (const Context& ctx : FloatContexts()) {
    const Tensor values = PoisonedTensor(ctx, {3}, RowMajor(DataType::kFloat));
    ops::FillScaled(ctx, 0.5, RealTensor(ctx, {64}), values);
    EXPECT_EQ(ValuesOf(values), Values(3, 32));
  }
}

}  // namespace
}  // namespace caffe::testing
