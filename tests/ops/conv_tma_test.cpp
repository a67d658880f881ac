// The kernels for Hopper's tensor memory accelerator against the definition of convolution: on such
// a device, or where the device has no matrix unit with the accelerator and the unit emulated.
#include <gtest/gtest.h>

#include "caffe/ops/conv/tensor_core/tensor_core.hpp"
#include "caffe/ops/conv/tensor_core/tma/plan.hpp"
#include "caffe/ops/conv/tuning/trial.hpp"
#include "ops/conv_trial.hpp"
#include "support/devices.hpp"

namespace caffe::testing {
namespace {

class TmaTest : public ::testing::Test {
 protected:
  using Unit = ops::tensor_core::MatrixUnit;

  void SetUp() override {
    REQUIRE_DEVICE();
    if (!Has(Unit::kEmulated) && !Has(Unit::kWgmma)) GTEST_SKIP() << "another matrix unit";
  }

  static bool Has(Unit unit) { return HasUnit(TestDevice()->info(), unit); }
  static const ops::ConvAlgorithm& Algorithm() {
    return Has(Unit::kEmulated) ? ops::EmulatedTmaConvolution() : ops::TmaConvolution();
  }

  /// Every team, and for a weight gradient a split that does not divide the steps.
  static void Check(const char* problem, std::initializer_list<ConvDirection> directions) {
    SCOPED_TRACE(problem);
    const ConvReference reference(ConvProblem::Parse(problem));
    Context ctx(TestDevice(), DataType::kFloat, Precision::kBf16);
    for (const ConvDirection direction : directions) {
      const ConvTrial trial(ctx, reference, direction, Ending::kPlain);
      std::vector<ops::ConvVariant> variants = Algorithm().Variants(ctx, trial.call());
      if (direction == ConvDirection::kWeightGradient) {
        const auto best = ops::FromVariant<ops::tensor_core::TmaChoice>(variants.at(0));
        variants.push_back(ops::ToVariant(ops::tensor_core::TmaChoice{best.team, 3}));
      }
      for (const ops::ConvVariant& variant : variants) {
        CheckAlgorithm(ctx, Algorithm(), reference, direction, variant);
      }
    }
  }
};

TEST_F(TmaTest, TakesEveryDirectionWithoutAStride) {
  for (const char* problem :
       {"n70 c72 k136 g1", "n2 c136 k72 g1 9k1s1p0d1 15k1s1p0d1", "n2 c8 k8 g1 3k1s1p1d1 4k1s1p2d1",
        "n5 c40 k24 g1 6k3s1p1d1 7k2s1p0d3", "n3 c8 k16 g1 3k3s1p4d1 2k1s1p0d1",
        "n2 c16 k8 g1 90k2s1p3d2"}) {
    Check(problem,
          {ConvDirection::kForward, ConvDirection::kDataGradient, ConvDirection::kWeightGradient});
  }
}

TEST_F(TmaTest, TakesAStrideButInTheDataGradient) {
  for (const char* problem : {"n2 c16 k24 g1 7k1s2p0d1 8k1s2p0d1",
                              "n3 c8 k8 g1 13k2s3p2d2 12k3s2p1d1", "n1 c8 k8 g1 600k2s8p0d1"}) {
    Check(problem, {ConvDirection::kForward, ConvDirection::kWeightGradient});
    const Context ctx(TestDevice(), DataType::kFloat, Precision::kBf16);
    EXPECT_FALSE(Accepts(ctx, Algorithm(), ConvReference(ConvProblem::Parse(problem)),
                         ConvDirection::kDataGradient));
  }
}

// Many tiles for each work-group, so that every ring goes round.
TEST_F(TmaTest, KeepsItsRingsInOrder) {
  if (!Has(Unit::kWgmma)) GTEST_SKIP() << "it would take minutes in emulation";
  Context ctx(TestDevice(), DataType::kFloat, Precision::kFp16);
  for (const char* text : {"n37 c200 k232 g1 45k3s1p1d1 51k3s1p1d1", "n30011 c72 k1304 g1"}) {
    for (const ConvDirection direction : kConvDirections) {
      const bool is_image = direction != ConvDirection::kWeightGradient;
      ops::TuningTrial trial(*TestDevice(), {ConvProblem::Parse(text),
                                             {.direction = direction,
                                              .type = ctx.activation_type(),
                                              .shifts = is_image,
                                              .adds = is_image}});
      int checked = 0;
      for (const tuning::Choice& choice : trial.Candidates()) {
        if (choice.algorithm != Algorithm().name()) continue;
        EXPECT_LE(trial.ErrorOf(ctx, Algorithm(), choice.variant), trial.rules().tolerance)
            << text << " " << choice.ToString();
        ++checked;
      }
      EXPECT_GT(checked, 0) << text;
    }
  }
}

}  // namespace
}  // namespace caffe::testing
