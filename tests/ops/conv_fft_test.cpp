// What is particular to the FFT engine. conv_test.cpp runs it on the common table of problems.
#include "caffe/config.hpp"
#include "caffe/ops/conv/fft/fft.hpp"
#include "caffe/ops/conv/fft/tiling.hpp"
#include "ops/conv_trial.hpp"
#include "support/devices.hpp"

namespace caffe::testing {
namespace {

TEST(ConvFftTest, TakesLargeImagesInChunks) {
  REQUIRE_DEVICE();
  if (CAFFE_HAS_VKFFT == 0) GTEST_SKIP() << "built without VkFFT";
  // 105 tiles of 12 planes of 1,152 bytes.
  const ConvReference reference(ConvProblem::Parse("n3 c12 k4 g1 13k15s1p7d1 37k9s1p4d1"));
  Context ctx(TestDevice(), DataType::kFloat);
  for (const ConvDirection direction : kConvDirections) {
    CheckAlgorithm(ctx, ops::FftConvolution(), reference, direction,
                   {{"side", 16}, {"scratch_mib", 1}});
  }
}

TEST(ConvFftTest, RunsWhenNamedInCpuMode) {
  if (CAFFE_HAS_FFTW == 0) GTEST_SKIP() << "built without FFTW";
  ConvProblem problem = ConvProblem::Parse("n1 c2 k3 g1 70k17s1p8d1 41k16s3p2d2");
  problem.engine = Engine::kFft;
  std::vector<WorkNote> notes;
  Context ctx = Context::Host(DataType::kFloat);
  ctx.notes = &notes;
  CheckEntryPoints(ctx, ConvReference(problem));
  ASSERT_FALSE(notes.empty());
  for (const WorkNote& note : notes) EXPECT_EQ(note.algorithm, "fft");
}

// As a Deconvolution of a bottom without channels asks for.
TEST(ConvFftTest, AProblemWithoutFiltersHasAGradientOfZero) {
  ConvProblem problem = ConvProblem::Parse("n2 c4 k0 g1 5k3s1p1d1");
  problem.engine = Engine::kFft;
  const ConvReference reference(problem);
  ConvTrial trial(Context::Host(DataType::kFloat), reference, ConvDirection::kDataGradient,
                  Ending::kPlain);
  trial.Dispatch();
  trial.Check();
}

std::vector<Index> FftSidesFor(const char* problem) {
  return ops::FftTileSides(Context::Host(DataType::kFloat),
                           {ConvProblem::Parse(problem), ConvDirection::kForward, {}, {}, {}, {}});
}

TEST(ConvFftTest, TilesHoldTheFilterAndBoundItsSpectra) {
  using Sides = std::vector<Index>;
  EXPECT_EQ(FftSidesFor("n1 c1 k1 g1 40k17s1p0d1 40k3s1p0d1"), (Sides{24, 32, 48}));
  EXPECT_EQ(FftSidesFor("n1 c512 k512 g1 999k3s1p0d1 999k3s1p0d1"), (Sides{8, 16}));
  EXPECT_EQ(FftSidesFor("n1 c4096 k4096 g1 9k3s1p0d1 9k3s1p0d1"), Sides{});
  EXPECT_EQ(FftSidesFor("n1 c1 k1 g1 999k3s1p0d128"), Sides{});
}

}  // namespace
}  // namespace caffe::testing
