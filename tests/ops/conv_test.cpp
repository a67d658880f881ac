// Every algorithm, and the host, against the definition of convolution.
#include "caffe/ops/conv/conv.hpp"

#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

#include "caffe/base/error.hpp"
#include "caffe/config.hpp"
#include "caffe/ops/conv/algorithm.hpp"
#include "caffe/ops/conv/depthwise/depthwise.hpp"
#include "caffe/ops/conv/fft/fft.hpp"
#include "caffe/ops/conv/implicit_gemm/implicit_gemm.hpp"
#include "caffe/ops/conv/implicit_gemm/tiles.hpp"
#include "caffe/ops/conv/tensor_core/tensor_core.hpp"
#include "caffe/ops/conv/winograd/winograd.hpp"
#include "ops/conv_trial.hpp"
#include "support/devices.hpp"

namespace caffe::testing {
namespace {

struct ConvCase {
  const char* name;
  const char* problem;
  /// Whether CPU devices, which take seconds to build each program, run it in every precision.
  /// They run the other cases in float; GPUs run everything.
  bool every_precision = false;
};

const ConvCase kConvCases[] = {
    {"matrix", "n37 c24 k20 g1"},
    {"odd_matrix", "n5 c701 k3 g1"},
    {"pointwise", "n3 c72 k136 g1 9k1s1p0d1 7k1s1p0d1"},
    {"pointwise_groups", "n2 c24 k36 g3 5k1s1p0d1 7k1s1p0d1"},
    {"pointwise_strided", "n2 c16 k24 g1 7k1s2p0d1 8k1s2p0d1"},
    {"pointwise_padded", "n2 c8 k8 g1 3k1s1p1d1 4k1s1p2d1"},
    {"three_by_three", "n2 c40 k48 g1 9k3s1p1d1 7k3s1p1d1", true},
    {"wide", "n2 c128 k192 g1 6k3s1p1d1 11k3s1p1d1"},
    {"unpadded", "n1 c64 k64 g1 11k3s1p0d1 6k3s1p0d1"},
    {"overpadded", "n2 c8 k16 g1 3k3s1p4d1 2k3s1p2d1"},
    {"odd_channels", "n3 c5 k7 g1 6k3s1p1d1 9k3s1p1d1"},
    {"strided", "n2 c32 k40 g1 9k3s2p1d1 12k3s2p1d1"},
    {"first_layer", "n2 c3 k16 g1 21k7s2p3d1 18k7s2p3d1"},
    {"stride_four", "n1 c3 k8 g1 27k11s4p2d1 30k11s4p2d1"},
    {"five_by_five_groups", "n2 c32 k48 g2 7k5s1p2d1 6k5s1p2d1"},
    {"three_by_three_groups", "n2 c32 k16 g2 5k3s1p1d1 9k3s1p1d1"},
    {"dilated", "n2 c8 k16 g1 9k3s1p2d2 11k2s1p0d3"},
    {"dilated_and_strided", "n2 c6 k10 g2 13k3s2p2d2 17k3s4p1d6"},
    {"stride_beyond_kernel", "n2 c3 k5 g1 10k2s3p0d1 11k3s2p1d3"},
    {"depthwise", "n2 c24 k24 g24 9k3s1p1d1 10k3s1p1d1"},
    {"depthwise_strided", "n2 c7 k7 g7 9k3s2p1d1 10k3s2p1d1"},
    {"depthwise_multiplier", "n2 c3 k6 g3 6k5s1p2d1 7k2s2p0d2"},
    {"depthwise_wide", "n3 c172 k172 g172 15k3s2p0d1 6k3s2p3d1"},
    {"depthwise_dilated", "n2 c6 k6 g6 9k3s2p2d2 8k2s2p1d2"},
    {"depthwise_oblong", "n2 c4 k4 g4 6k5s1p2d1 7k1s1p0d1"},
    {"depthwise_large", "n2 c8 k8 g8 17k8s4p2d1 9k3s1p5d5"},
    {"depthwise_one_axis", "n3 c8 k8 g8 19k5s1p2d1"},
    {"many_pixels", "n3 c4 k8 g1 41k3s1p1d1 37k3s1p1d1"},
    {"one_axis", "n2 c6 k10 g2 23k4s2p3d2"},
    {"three_axes", "n2 c6 k6 g2 5k2s1p1d2 7k3s2p0d1 6k1s2p1d1"},
};

class ConvTest : public ::testing::TestWithParam<ConvCase> {
 protected:
  ConvReference reference_{ConvProblem::Parse(GetParam().problem)};
};

TEST_P(ConvTest, Host) {
  CheckEntryPoints(Context::Host(DataType::kFloat), reference_);
  CheckEntryPoints(Context::Host(DataType::kDouble), reference_);
}

TEST_P(ConvTest, FastHost) {
  OnEveryFastHost([&](Context& ctx) { CheckFastHostAlgorithms(ctx, reference_); });
  CheckEntryPoints(FastHostContext(), reference_);
}

TEST_P(ConvTest, HostFft) {
  if (CAFFE_HAS_FFTW == 0) GTEST_SKIP() << "built without FFTW";
  for (const DataType type : {DataType::kFloat, DataType::kDouble}) {
    Context ctx = Context::Host(type);
    ctx.engine = Engine::kFft;
    CheckEntryPoints(ctx, reference_);
  }
  Context fast = FastHostContext();
  fast.engine = Engine::kFft;
  CheckEntryPoints(fast, reference_);
}

/// Whether the manual says that the algorithm takes every case of the table.
bool TakesAnything(const Context& ctx, const ops::ConvAlgorithm* algorithm) {
  if (algorithm == &ops::CpuImplicitGemm()) return !ctx.device_info().is_gpu;
  if (algorithm == &ops::TensorCoreConvolution()) {
    return ctx.device_info().ptx_arch >= 80 && ctx.real_type() == DataType::kFloat;
  }
  return algorithm == &ops::TiledImplicitGemm();
}

TEST_P(ConvTest, EveryAlgorithm) {
  REQUIRE_DEVICE();
  for (Context ctx : DeviceContexts()) {
    const bool is_float = ctx.activation_type() == DataType::kFloat;
    if (!is_float && !GetParam().every_precision && !ctx.device_info().is_gpu) continue;
    for (const ops::ConvAlgorithm* algorithm : ops::ConvAlgorithms()) {
      // On a CPU device the GPUs' kernel keeps to one tile, and splits the sums of odd batches.
      ops::ConvVariant variant;
      if (algorithm == &ops::TiledImplicitGemm() && !ctx.device_info().is_gpu) {
        variant =
            ops::ToVariant(ops::GemmPlan{{32, 32, 8, 4, 4}, 1 + reference_.problem.batch % 2});
      }
      if (algorithm == &ops::FftConvolution() && !ctx.device_info().is_gpu) {
        variant = {{"side", 16}, {"scratch_mib", 1}};
      }
      for (const ConvDirection direction : kConvDirections) {
        if (TakesAnything(ctx, algorithm) || Accepts(ctx, *algorithm, reference_, direction)) {
          CheckAlgorithm(ctx, *algorithm, reference_, direction, variant);
        }
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Conv, ConvTest, ::testing::ValuesIn(kConvCases),
                         [](const auto& info) { return std::string(info.param.name); });

TEST(ConvCasesTest, EveryPortableAlgorithmTakesOneInEveryDirection) {
  REQUIRE_DEVICE();
  const Context ctx(TestDevice(), DataType::kFloat);
  for (const auto& [name, problem] : {std::pair{"depthwise_tiled", "depthwise"},
                                      {"depthwise", "depthwise_multiplier"},
                                      {"winograd", "three_by_three"},
                                      {"spatial", "dilated_and_strided"},
                                      {"im2col_gemm", "three_axes"}}) {
    const ops::ConvAlgorithm* algorithm = ops::FindConvAlgorithm(Engine::kDefault, name);
    ASSERT_NE(algorithm, nullptr) << name;
    const ConvCase& conv_case =
        *std::ranges::find(kConvCases, std::string_view(problem), &ConvCase::name);
    const ConvReference reference(ConvProblem::Parse(conv_case.problem));
    for (const ConvDirection direction : kConvDirections) {
      EXPECT_TRUE(Accepts(ctx, *algorithm, reference, direction)) << name;
    }
  }
}

TEST(ConvCasesTest, ACheckFailsIfItsAlgorithmRefuses) {
  REQUIRE_DEVICE();
  Context ctx(TestDevice(), DataType::kFloat);
  const ConvReference matrix(ConvProblem::Parse("n2 c3 k4 g1"));
  EXPECT_NONFATAL_FAILURE(CheckAlgorithm(ctx, ops::Winograd(), matrix, ConvDirection::kForward, {}),
                          "refused");
}

class ConvVariantTest : public ::testing::TestWithParam<int> {};

// On a CPU device, the first and the last variant stand for the rest.
TEST_P(ConvVariantTest, EveryVariantAgrees) {
  REQUIRE_DEVICE();
  const ConvDirection direction = kConvDirections[GetParam()];
  const ConvReference reference(ConvProblem::Parse("n2 c72 k40 g1 13k3s1p1d1 11k3s1p1d1"));
  Context ctx(TestDevice(), DataType::kFloat);
  const ConvTrial trial(ctx, reference, direction, Ending::kPlain);
  for (const ops::ConvAlgorithm* algorithm : ops::ConvAlgorithms()) {
    if (!TakesAnything(ctx, algorithm) && algorithm->Refusal(ctx, trial.call())) continue;
    std::vector<ops::ConvVariant> variants = algorithm->Variants(ctx, trial.call());
    if (!ctx.device_info().is_gpu && variants.size() > 2) {
      variants = {variants.front(), variants.back()};
    }
    for (const ops::ConvVariant& variant : variants) {
      CheckAlgorithm(ctx, *algorithm, reference, direction, variant);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Conv, ConvVariantTest, ::testing::Range(0, 3));

// Several strips down and across, and more padding than the filter is wide.
TEST(ConvVariantsTest, DepthwiseTilesSlide) {
  REQUIRE_DEVICE();
  Context ctx(TestDevice(), DataType::kFloat, Precision::kBf16);
  for (const char* problem :
       {"n2 c6 k6 g6 17k4s1p1d1 9k3s1p5d1", "n1 c32 k32 g32 3k4s1p5d1 13k3s1p0d1"}) {
    const ConvReference reference(ConvProblem::Parse(problem));
    for (const ConvDirection direction : kConvDirections) {
      for (const Ending ending : {Ending::kMoments, Ending::kEverything}) {
        CheckEnding(ctx, ops::TiledDepthwiseConvolution(), reference, direction,
                    {{"rows", 0}, {"columns", 4}, {"width", 1}, {"groups_per_unit", 4}}, ending);
      }
    }
  }
}

// Operands of eight bits would not show an algorithm that rounds its own.
TEST(ConvAccuracyTest, Fp32KeepsEveryBitOfItsOperands) {
  REQUIRE_DEVICE();
  const ConvReference reference(ConvProblem::Parse("n2 c128 k64 g1 13k3s1p1d1 11k3s1p1d1"), true);
  Context ctx(TestDevice(), DataType::kFloat);
  for (const ops::ConvAlgorithm* algorithm : ops::ConvAlgorithms()) {
    for (const ConvDirection direction : kConvDirections) {
      if (TakesAnything(ctx, algorithm) || Accepts(ctx, *algorithm, reference, direction)) {
        CheckAlgorithm(ctx, *algorithm, reference, direction, {});
      }
    }
  }
}

TEST(ConvWinogradTest, TakesLargeImagesInChunks) {
  REQUIRE_DEVICE();
  const ConvReference reference(ConvProblem::Parse("n3 c32 k8 g1 41k3s1p1d1 37k3s1p1d1"));
  Context ctx(TestDevice(), DataType::kFloat);
  for (const ConvDirection direction : kConvDirections) {
    CheckAlgorithm(ctx, ops::Winograd(), reference, direction, {{"scratch_mib", 1}});
  }
}

TEST(ConvEpilogueTest, EveryAlgorithmAppliesAFormula) {
  REQUIRE_DEVICE();
  for (Context ctx : DeviceContexts()) {
    if (ctx.activation_type() != DataType::kFloat && !ctx.device_info().is_gpu) continue;
    for (const char* problem :
         {"n2 c40 k48 g1 9k3s1p1d1 7k3s1p1d1", "n2 c24 k24 g24 9k3s1p1d1 10k3s1p1d1"}) {
      const ConvReference reference(ConvProblem::Parse(problem));
      int accepting = 0;
      for (const ops::ConvAlgorithm* algorithm : ops::ConvAlgorithms()) {
        const ConvTrial trial(ctx, reference, ConvDirection::kForward, Ending::kFormula);
        if (algorithm->Refusal(ctx, trial.call())) continue;
        ++accepting;
        CheckEnding(ctx, *algorithm, reference, ConvDirection::kForward, {}, Ending::kFormula);
      }
      EXPECT_GT(accepting, 1) << problem;
    }
  }
}

TEST(ConvEntryTest, EmptyOperandsLeaveOnlyTheEpilogue) {
  for (const char* text : {"n0 c4 k4 g1 5k3s1p1d1", "n2 c0 k4 g1", "n2 c4 k4 g1 0k1s1p1d1"}) {
    SCOPED_TRACE(text);
    const ConvReference reference(ConvProblem::Parse(text));
    CheckEntryPoints(Context::Host(DataType::kFloat), reference);
    CheckEntryPoints(FastHostContext(), reference);
    if (TestDevice() != nullptr) CheckEntryPoints({TestDevice(), DataType::kFloat}, reference);
  }
}

// It has 2^32 phases, which no kernel can count.
TEST(ConvEntryTest, AStrideMayFarExceedTheImage) {
  REQUIRE_DEVICE();
  const ConvReference reference(ConvProblem::Parse("n2 c3 k4 g1 5k3s65536p0d1 5k3s65536p0d1"));
  CheckEntryPoints({TestDevice(), DataType::kFloat}, reference);
}

TEST(ConvEntryTest, RejectsAnOperandOfTheWrongSize) {
  Context ctx = Context::Host(DataType::kFloat);
  const Tensor four = ctx.Allocate({4}, DataType::kFloat);
  EXPECT_THROW(ops::Convolve(ctx, ConvProblem::Parse("n2 c2 k3 g1"), four, four, four), Error);
}

TEST(ConvProblemTest, ParsesWhatItPrints) {
  for (const ConvCase& conv_case : kConvCases) {
    EXPECT_EQ(ConvProblem::Parse(conv_case.problem).ToString(), conv_case.problem);
  }
  for (const char* text : {"", "n1 c3 k4", "n1 c3 k4 g2", "n1 c3 k4 g1 5k3s0p0d1", "n1 c3 k4 g1 5",
                           "n1 c3 k4 g1 2k3s1p0d1"}) {
    EXPECT_THROW(ConvProblem::Parse(text), Error) << text;
  }
}

}  // namespace
}  // namespace caffe::testing
