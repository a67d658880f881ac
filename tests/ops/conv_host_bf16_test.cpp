// Convolution in bfloat16 on the CPU: on a model of AMX, and on the processor's if it has one.
#include <cmath>

#include "caffe/ops/conv/fast_host/bf16.hpp"
#include "caffe/ops/conv/fast_host/cache.hpp"
#include "caffe/runtime/amx_permission.hpp"
#include "ops/conv_trial.hpp"
#include "support/amx_model.hpp"

namespace caffe::testing {
namespace {

class HostBf16Test : public ::testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    unit_ = GetParam() ? ops::amx::ProcessorUnit() : &ops::amx::ModelledUnit();
    if (unit_ == nullptr) GTEST_SKIP() << "this processor has no AMX";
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

INSTANTIATE_TEST_SUITE_P(Amx, HostBf16Test, ::testing::Bool(),
                         [](const auto& info) { return info.param ? "Real" : "Modelled"; });

TEST(HostBf16ChoiceTest, IsTakenOnlyForInferenceInBf16OnAProcessorWithAmx) {
  const ConvReference reference(ConvProblem::Parse("n1 c64 k64 g1 6k1s1p0d1 6k1s1p0d1"));
  ops::ConvCache kept;
  kept.KeepWeights(1);
  for (const Precision precision : {Precision::kBf16, Precision::kFp32, Precision::kFp16}) {
    for (ops::ConvCache* const cache : {&kept, static_cast<ops::ConvCache*>(nullptr)}) {
      Context ctx = FastHostContext().WithPrecision(precision);
      EXPECT_EQ(ctx.activation_type(), DataType::kFloat);
      std::vector<WorkNote> notes;
      ctx.notes = &notes;
      const ConvTrial trial(ctx, reference, ConvDirection::kForward, Ending::kEverything);
      ops::ConvCall call = trial.call();
      call.cache = cache;
      ops::RunConvolution(ctx, call);
      trial.Check();
      EXPECT_EQ(notes.at(0).algorithm == "host_bf16",
                MayUseAmx() && precision == Precision::kBf16 && cache != nullptr);
    }
  }
}

}  // namespace
}  // namespace caffe::testing
