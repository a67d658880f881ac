// The kernels for matrix units against the definition of convolution: on the device's own unit, or
// where it has none on the emulated one, which tests all their indexing, padding and epilogues.
#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "caffe/ops/conv/tensor_core/halo/plan.hpp"
#include "caffe/ops/conv/tensor_core/tensor_core.hpp"
#include "caffe/ops/conv/tensor_core/tiling.hpp"
#include "caffe/ops/conv/tuning/trial.hpp"
#include "ops/conv_trial.hpp"
#include "support/devices.hpp"

namespace caffe::testing {
namespace {

using ops::tensor_core::HaloChoice;
using ops::tensor_core::HaloPlan;
using ops::tensor_core::HaloTeam;
using ops::tensor_core::MatrixUnit;

bool DeviceHas(MatrixUnit unit) { return HasUnit(TestDevice()->info(), unit); }

const ops::ConvAlgorithm& GatheringAlgorithm() {
  return DeviceHas(MatrixUnit::kEmulated) ? ops::EmulatedTensorCoreConvolution()
                                          : ops::TensorCoreConvolution();
}

const ops::ConvAlgorithm& HaloAlgorithm() {
  return DeviceHas(MatrixUnit::kEmulated) ? ops::EmulatedHaloConvolution() : ops::HaloConvolution();
}

#define REQUIRE_HALO_UNIT()                                                \
  REQUIRE_DEVICE();                                                        \
  if (!DeviceHas(MatrixUnit::kEmulated) && !DeviceHas(MatrixUnit::kWgmma)) \
  GTEST_SKIP() << "the device has neither Hopper's unit nor the emulated one"

Context Bf16Context() { return {TestDevice(), DataType::kFloat, Precision::kBf16}; }

struct UnitCase {
  const char* name;
  const char* problem;
};

// The emulated unit takes seconds to build for each alignment of the channels, so those are few.
const UnitCase kUnitCases[] = {
    {"pointwise", "n2 c72 k72 g1 9k1s1p0d1 7k1s1p0d1"},
    {"pointwise_in_place", "n2 c58 k70 g1 5k1s1p0d1 7k1s1p0d1"},
    {"pointwise_strided", "n2 c16 k24 g1 7k1s2p0d1 8k1s2p0d1"},
    {"pointwise_padded", "n2 c8 k8 g1 3k1s1p1d1 4k1s1p2d1"},
    {"three_by_three", "n2 c40 k48 g1 9k3s1p1d1 7k3s1p1d1"},
    {"deep", "n1 c136 k72 g1 5k3s1p1d1 9k3s1p1d1"},
    {"many_tiles", "n3 c8 k8 g1 19k3s1p1d1 23k3s1p0d1"},
    {"overpadded", "n2 c8 k16 g1 3k3s1p4d1 2k3s1p2d1"},
    {"odd_channels", "n3 c5 k7 g1 6k3s1p1d1 9k3s1p1d1"},
    {"even_channels", "n2 c26 k10 g1 6k3s1p1d1 9k2s1p1d1"},
    {"strided", "n2 c32 k40 g1 9k3s2p1d1 12k3s2p1d1"},
    {"upsampling", "n2 c24 k8 g1 10k4s2p1d1 14k5s3p4d1"},
    {"dilated", "n2 c8 k16 g1 9k3s1p2d2 11k2s1p0d3"},
    {"dilated_and_strided", "n2 c16 k16 g2 13k3s2p2d2 17k3s4p1d6"},
    {"stride_beyond_kernel", "n2 c8 k8 g1 10k2s3p0d1 11k1s2p1d1"},
    {"first_layer", "n2 c3 k16 g1 21k7s2p3d1 18k7s2p3d1"},
    {"stride_four", "n1 c3 k8 g1 27k11s4p2d1 30k11s4p2d1"},
    {"grey_first_layer", "n2 c1 k8 g1 9k3s1p1d1 11k5s1p2d1"},
    {"wide_groups", "n1 c80 k80 g2 7k5s1p2d1 6k3s1p2d1"},
    {"groups_of_four", "n2 c128 k128 g32 5k3s1p1d1 6k3s1p1d1"},
    {"groups_of_three_and_five", "n2 c24 k40 g8 5k3s1p1d1 6k3s1p1d1"},
    {"groups_of_two_and_six", "n2 c16 k48 g8 5k3s1p1d1 6k3s1p1d1"},
    {"odd_groups", "n2 c21 k35 g7 7k3s2p1d1 6k3s1p1d1"},
    {"one_axis", "n5 c16 k16 g2 150k4s1p3d2"},
    {"one_strided_axis", "n3 c8 k8 g1 50k3s2p1d1"},
    {"three_axes", "n2 c24 k8 g1 5k3s1p1d1 6k3s1p1d1 7k3s1p1d1"},
    {"three_uneven_axes", "n2 c16 k32 g2 7k2s2p1d3 7k3s2p0d1 6k1s2p1d1"},
    {"three_dilated_axes", "n2 c8 k8 g1 6k2s1p0d3 3k1s1p0d1 5k3s1p2d2"},
    {"upsampling_volume", "n2 c8 k16 g1 6k2s2p0d1 4k2s2p0d1 8k2s2p0d1"},
    {"grey_volume", "n2 c1 k8 g1 5k3s1p1d1 6k3s1p1d1 7k3s1p1d1"},
};

class MatrixUnitTest : public ::testing::TestWithParam<UnitCase> {
 protected:
  ConvReference reference_{ConvProblem::Parse(GetParam().problem)};
};

TEST_P(MatrixUnitTest, Gathering) {
  REQUIRE_DEVICE();
  Context ctx = Bf16Context();
  for (const ConvDirection direction : kConvDirections) {
    CheckAlgorithm(ctx, GatheringAlgorithm(), reference_, direction, {});
  }
}

/// Strips that do not divide the line and blocks that do not divide the channels, among others.
std::vector<HaloChoice> OddHaloChoices(const Context& ctx, const ops::ConvCall& call) {
  const bool is_for_weights = call.direction == ConvDirection::kWeightGradient;
  std::vector<HaloChoice> choices;
  for (const bool is_direct : {false, true}) {
    if (is_direct && is_for_weights) continue;
    const HaloTeam team = DeviceHas(MatrixUnit::kEmulated)
                              ? HaloTeam{MatrixUnit::kEmulated, 1, 2, 32, is_direct}
                              : HaloTeam{MatrixUnit::kWgmma, 2, 2, 64, is_direct};
    const Index positions = is_for_weights ? 64 : team.m();
    const Index line = HaloPlan(ctx.device_info(), call, {team, 2, positions, 1}).axes()[2].results;
    choices.push_back({team, 2, positions, 5});
    choices.push_back({team, 8, positions, 8});
    choices.push_back({team, 4, positions, line});
  }
  return choices;
}

/// The emulated unit keeps to six programs, which among them have every feature.
bool IsWorthBuilding(const HaloPlan& plan) {
  if (!DeviceHas(MatrixUnit::kEmulated)) return true;
  const bool is_direct = plan.choice().team.is_direct;
  const Index copy_bytes = plan.source_access().copy_bytes;
  const Index vector_bytes = 2 * std::gcd(plan.channels(), 8);
  if (copy_bytes == 16 && vector_bytes == 16) return is_direct || !plan.has_phases();
  return copy_bytes == 4 && vector_bytes == 4 && !is_direct && !plan.has_phases();
}

TEST_P(MatrixUnitTest, Halos) {
  REQUIRE_HALO_UNIT();
  Context ctx = Bf16Context();
  const bool is_strided_and_dilated = std::ranges::any_of(
      reference_.problem.axes,
      [](const ops::ConvAxis& axis) { return axis.stride > 1 && axis.dilation > 1; });
  int checked = 0;
  for (const ConvDirection direction : kConvDirections) {
    if (is_strided_and_dilated && direction == ConvDirection::kDataGradient) continue;
    const ConvTrial trial(ctx, reference_, direction, Ending::kPlain);
    std::vector<HaloChoice> choices = OddHaloChoices(ctx, trial.call());
    choices.push_back(ops::tensor_core::RankHaloChoices(ctx.device_info(), trial.call()).at(0));
    for (const HaloChoice& choice : choices) {
      const HaloPlan plan(ctx.device_info(), trial.call(), choice);
      if (!plan.fits() || !IsWorthBuilding(plan)) continue;
      for (const Ending ending : {Ending::kMoments, Ending::kGapped}) {
        CheckEnding(ctx, HaloAlgorithm(), reference_, direction, ops::ToVariant(choice), ending);
      }
      if (&choice == &choices.back()) {
        CheckAlgorithm(ctx, HaloAlgorithm(), reference_, direction, {});
      }
      ++checked;
    }
  }
  if (checked == 0) GTEST_SKIP() << "only a real unit builds for these channels";
}

INSTANTIATE_TEST_SUITE_P(Conv, MatrixUnitTest, ::testing::ValuesIn(kUnitCases),
                         [](const auto& info) { return std::string(info.param.name); });

/// With channels in whole chunks, for which the emulated unit has its programs already.
ConvProblem RandomUnitProblem(std::mt19937& random) {
  const auto between = [&](Index least, Index most) {
    return least + static_cast<Index>(random() % (most - least + 1));
  };
  const Index groups = between(1, 2);
  ConvProblem problem{between(1, 3), 8 * groups * between(1, 3), 8 * groups * between(1, 2),
                      groups};
  const Index axes = between(1, 3);
  for (Index i = 0; i < axes; ++i) {
    ops::ConvAxis axis{.kernel = between(1, 5 - axes), .pad = between(0, 5 - axes) / 2};
    (between(0, 1) == 0 ? axis.stride : axis.dilation) = between(1, 3);
    const Index least = std::max<Index>((axis.kernel - 1) * axis.dilation + 1 - 2 * axis.pad, 1);
    axis.input = least + between(0, 36 / (axes * axes));
    problem.axes.push_back(axis);
  }
  return problem;
}

TEST(MatrixUnitRandomTest, HalosTakeAnyGeometry) {
  REQUIRE_HALO_UNIT();
  std::mt19937 random(1);
  Context ctx = Bf16Context();
  for (int round = 0; round < (DeviceHas(MatrixUnit::kEmulated) ? 12 : 300); ++round) {
    const ConvReference reference(RandomUnitProblem(random));
    SCOPED_TRACE(reference.problem.ToString());
    int checked = 0;
    for (const ConvDirection direction : kConvDirections) {
      const ConvTrial trial(ctx, reference, direction, Ending::kPlain);
      for (const HaloChoice& choice : OddHaloChoices(ctx, trial.call())) {
        const HaloPlan plan(ctx.device_info(), trial.call(), choice);
        if (!plan.fits() || !IsWorthBuilding(plan)) continue;
        CheckEnding(ctx, HaloAlgorithm(), reference, direction, ops::ToVariant(choice),
                    Ending::kGapped);
        ++checked;
      }
      if (DeviceHas(MatrixUnit::kEmulated)) continue;
      CheckEnding(ctx, GatheringAlgorithm(), reference, direction, {}, Ending::kAccumulate);
    }
    EXPECT_GT(checked, 0);
  }
}

// Small enough for the simulator of scripts/check_races.sh.
TEST(MatrixUnitSmallTest, OneStepOfEachKernel) {
  REQUIRE_HALO_UNIT();
  const ConvReference reference(ConvProblem::Parse("n1 c8 k8 g1 3k2s1p0d1 4k2s1p0d1"));
  Context ctx = Bf16Context();
  for (const ops::ConvAlgorithm* algorithm : {&GatheringAlgorithm(), &HaloAlgorithm()}) {
    for (const auto direction : {ConvDirection::kForward, ConvDirection::kWeightGradient}) {
      CheckEnding(ctx, *algorithm, reference, direction, {}, Ending::kMoments);
    }
  }
}

// Five steps deep: the last of four splits has nothing to sum. Later calls meet used counters.
TEST(MatrixUnitJoinTest, AddsUpASplitSumInOneLaunch) {
  REQUIRE_DEVICE();
  const ops::tensor_core::Tile tile =
      SmallestTile(DeviceHas(MatrixUnit::kEmulated) ? MatrixUnit::kEmulated : MatrixUnit::kMmaSync);
  const ConvReference reference(ConvProblem::Parse("n2 c32 k32 g1 13k3s1p1d1 11k3s1p1d1"));
  Context ctx = Bf16Context();
  for (const ConvDirection direction : kConvDirections) {
    for (const Index splits : {2, 4}) {
      const ops::ConvVariant variant = ops::ToVariant(ops::tensor_core::Tiling{tile, splits, true});
      CheckAlgorithm(ctx, GatheringAlgorithm(), reference, direction, variant);
      const ConvTrial trial(ctx, reference, direction, Ending::kPlain);
      const Index before = TestDevice()->statistics().launches;
      GatheringAlgorithm().Run(ctx, trial.call(variant));
      EXPECT_EQ(TestDevice()->statistics().launches, before + 1);
    }
  }
}

// Which work-group comes last differs from run to run.
TEST(MatrixUnitJoinTest, RepeatsBitForBit) {
  REQUIRE_DEVICE();
  const ops::tensor_core::Tile tile =
      SmallestTile(DeviceHas(MatrixUnit::kEmulated) ? MatrixUnit::kEmulated : MatrixUnit::kMmaSync);
  const ConvReference reference(ConvProblem::Parse("n2 c16 k16 g1 23k3s1p1d1 21k3s1p1d1"), true);
  Context ctx = Bf16Context();
  const ops::ConvVariant variant = ops::ToVariant(ops::tensor_core::Tiling{tile, 8, true});
  const auto run = [&] {
    const ConvTrial trial(ctx, reference, ConvDirection::kWeightGradient, Ending::kPlain);
    GatheringAlgorithm().Run(ctx, trial.call(variant));
    return ValuesOf(trial.call().result);
  };
  const Values first = run();
  for (int i = 0; i < 8; ++i) EXPECT_EQ(run(), first);
}

// Each tile of each real unit, on an odd shape that takes every general path.
class TensorCoreTileTest : public ::testing::TestWithParam<std::tuple<Precision, ConvDirection>> {};

TEST_P(TensorCoreTileTest, AgreesWithTheDefinition) {
  REQUIRE_DEVICE();
  if (DeviceHas(MatrixUnit::kEmulated)) GTEST_SKIP() << "no tensor cores";
  const auto [precision, direction] = GetParam();
  const ConvReference reference(ConvProblem::Parse("n3 c144 k560 g2 13k3s2p2d1 11k2s1p1d2"));
  Context ctx(TestDevice(), DataType::kFloat, precision);
  const ConvTrial trial(ctx, reference, direction, Ending::kPlain);
  const std::vector variants = ops::TensorCoreConvolution().Variants(ctx, trial.call());
  EXPECT_FALSE(variants.empty());
  for (const ops::ConvVariant& variant : variants) {
    CheckAlgorithm(ctx, ops::TensorCoreConvolution(), reference, direction, variant);
  }
}

// Many tiles for each work-group, so that every ring goes round.
TEST_P(TensorCoreTileTest, HalosAgreeWithTheDefinition) {
  REQUIRE_DEVICE();
  const auto [precision, direction] = GetParam();
  Context ctx(TestDevice(), DataType::kFloat, precision);
  if (!DeviceHas(MatrixUnit::kWgmma) || SizeOf(ctx.activation_type()) != 2) {
    GTEST_SKIP() << "halos need Hopper's unit, and 16 bits";
  }
  for (const char* text : {"n37 c200 k232 g1 45k3s1p1d1 51k3s1p1d1",
                           "n9 c24 k24 g1 33k3s1p1d1 45k3s1p1d1 51k3s1p1d1"}) {
    ops::TuningTrial trial(*TestDevice(), {ConvProblem::Parse(text),
                                           {.direction = direction,
                                            .type = ctx.activation_type(),
                                            .sums_moments = direction == ConvDirection::kForward}});
    int checked = 0;
    for (const tuning::Choice& choice : trial.Candidates()) {
      if (choice.algorithm != HaloAlgorithm().name()) continue;
      EXPECT_LE(trial.ErrorOf(ctx, HaloAlgorithm(), choice.variant), trial.rules().tolerance)
          << choice.ToString();
      ++checked;
    }
    EXPECT_GT(checked, 0) << text;
  }
}

INSTANTIATE_TEST_SUITE_P(Conv, TensorCoreTileTest,
                         ::testing::Combine(::testing::Values(Precision::kFp32, Precision::kTf32,
                                                              Precision::kBf16, Precision::kFp16),
                                            ::testing::ValuesIn(kConvDirections)));

}  // namespace
}  // namespace caffe::testing
