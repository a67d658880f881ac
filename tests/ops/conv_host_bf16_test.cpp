// Convolution in bfloat16 on the CPU: on models of AMX and of AVX-512 BF16, and on those that the
// processor has.
#include <cmath>

#include "caffe/ops/conv/fast_host/bf16.hpp"
#include "caffe/ops/conv/fast_host/cache.hpp"
#include "caffe/runtime/amx_permission.hpp"
#include "ops/conv_trial.hpp"
#include "support/amx_model.hpp"

namespace caffe::testing {
namespace {

struct Bf16Unit {
  const char* name;
  const ops::amx::Unit* (*find)();
};

constexpr Bf16Unit kBf16Units[] = {
    {"Amx", ops::amx::ProcessorUnit},
    {"Avx512Bf16", ops::amx::VectorUnit},
    {"ModelledAmx", [] { return &ops::amx::ModelledUnit(); }},
    {"ModelledAvx512Bf16", [] { return &ops::amx::ModelledVectorUnit(); }}};

class HostBf16Test : public ::testing::TestWithParam<Bf16Unit> {
 protected:
  void SetUp() override {
    unit_ = GetParam().find();
    if (unit_ == nullptr) GTEST_SKIP() << "this processor has no " << GetParam().name;
  }

  /// The sums of the 1x1 convolution of `x`, which has two pixels, with one filter.
  Values SumsOfTwoPixels(const Values& x, const Values& w) const {
    const Format format = RowMajor(DataType::kFloat);
    const Tensor y = ctx_.Allocate({2}, format);
    ops::ConvolveInBf16(ctx_, *unit_,
                        {ConvProblem::Parse(fmt::format("n2 c{} k1 g1", w.size())),
                         ConvDirection::kForward,
                         MakeTensor(ctx_, {std::ssize(x)}, format, x),
                         MakeTensor(ctx_, {std::ssize(w)}, format, w),
                         y,
                         {}});
    return ValuesOf(y);
  }

  const Context ctx_ = FastHostContext();
  const ops::amx::Unit* unit_ = nullptr;
};

// bfloat16 holds these operands exactly, so the results are as accurate as in fp32.
TEST_P(HostBf16Test, AgreesWithTheDefinition) {
  for (const char* text : {"n1 c1 k1 g1", "n17 c33 k35 g1", "n1 c64 k32 g1 8k1s1p0d1 6k1s1p0d1",
                           "n2 c3 k19 g1 17k7s2p3d1 13k7s2p3d1",   // Runs shorter than a line.
                           "n1 c37 k70 g1 9k3s1p1d1 8k3s1p1d1",    // Threads split the pixels.
                           "n1 c150 k139 g1 2k3s1p1d1 3k3s1p1d1",  // They split the columns.
                           "n2 c22 k74 g2 11k3s2p1d1 15k2s1p0d2",  // Groups end within a panel.
                           "n1 c2 k3 g1 3k2s1p1d1 4k2s2p0d1 5k3s1p1d1"}) {
    SCOPED_TRACE(text);
    const ConvReference reference(ConvProblem::Parse(text));
    WithOneThreadAndThree([&] {
      for (const Ending ending : {Ending::kAccumulate, Ending::kGapped}) {
        const ConvTrial trial(ctx_, reference, ConvDirection::kForward, ending);
        ops::ConvolveInBf16(ctx_, *unit_, trial.call());
        trial.Check();
      }
    });
  }
}

TEST_P(HostBf16Test, RoundsOperandsToNearestEvenAndSumsInFloat) {
  EXPECT_EQ(SumsOfTwoPixels({257, 0x1p-12, 259, 0}, {1, 1}), (Values{256 + 0x1p-12, 260}));
  EXPECT_EQ(SumsOfTwoPixels({1, 0, 0, 1}, {257.5, -261}), (Values{258, -260}));
}

TEST_P(HostBf16Test, NanStaysInItsOwnPixel) {
  const Values sums = SumsOfTwoPixels({1, 2, 3, std::nan(""), 0, 0}, {1, 1, 1});
  EXPECT_EQ(sums[0], 6);
  EXPECT_TRUE(std::isnan(sums[1]));
}

INSTANTIATE_TEST_SUITE_P(Units, HostBf16Test, ::testing::ValuesIn(kBf16Units),
                         [](const auto& info) { return info.param.name; });

/// The algorithm that runs a forward call, which it checks.
std::string ChoiceInPrecision(const char* problem, Precision precision, bool is_inference) {
  const ConvReference reference(ConvProblem::Parse(problem));
  Context ctx = FastHostContext().WithPrecision(precision);
  EXPECT_EQ(ctx.activation_type(), DataType::kFloat);
  std::vector<WorkNote> notes;
  ctx.notes = &notes;
  ops::ConvCache cache;
  if (is_inference) cache.KeepWeights(1);
  const ConvTrial trial(ctx, reference, ConvDirection::kForward, Ending::kEverything);
  ops::ConvCall call = trial.call();
  call.cache = &cache;
  ops::RunConvolution(ctx, call);
  trial.Check();
  return notes.at(0).algorithm;
}

TEST(HostBf16ChoiceTest, IsTakenOnlyForInferenceInBf16OnAProcessorThatHasIt) {
  for (const Precision precision : {Precision::kBf16, Precision::kFp32, Precision::kFp16}) {
    for (const bool is_inference : {true, false}) {
      EXPECT_EQ(ChoiceInPrecision("n1 c64 k64 g1 6k1s1p0d1 6k1s1p0d1", precision, is_inference) ==
                    "host_bf16",
                HasAvx512Bf16() && precision == Precision::kBf16 && is_inference);
    }
  }
}

TEST(HostBf16ChoiceTest, TakesTheCallsOfWinogradOnlyWithAmx) {
  const char* const problem = "n1 c32 k32 g1 24k3s1p1d1 24k3s1p1d1";
  const std::string in_fp32 = ChoiceInPrecision(problem, Precision::kFp32, true);
  ASSERT_TRUE(in_fp32.starts_with("host_winograd"));
  EXPECT_EQ(ChoiceInPrecision(problem, Precision::kBf16, true),
            MayUseAmx() ? "host_bf16" : in_fp32);
}

}  // namespace
}  // namespace caffe::testing
