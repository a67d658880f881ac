// What is particular to the fast host's convolutions: threads, blocks and kept weights.
#include <cmath>
#include <functional>
#include <limits>

#include "caffe/ops/conv/fast_host/cache.hpp"
#include "caffe/ops/map/map.hpp"
#include "ops/conv_trial.hpp"

namespace caffe::testing {
namespace {

class FastHostBlocksTest : public ::testing::TestWithParam<const char*> {};

TEST_P(FastHostBlocksTest, EveryAlgorithmAgreesWithTheDefinition) {
  const ConvReference reference(ConvProblem::Parse(GetParam()), /*all_bits=*/true);
  WithOneThreadAndThree([&] {
    Context ctx = FastHostContext();
    CheckFastHostAlgorithms(ctx, reference);
  });
}

INSTANTIATE_TEST_SUITE_P(
    Conv, FastHostBlocksTest,
    ::testing::Values("n2 c17 k19 g1 37k3s1p1d1 34k3s1p1d1",   // Several chunks of tiles.
                      "n1 c70 k131 g1 5k3s1p1d1 3k3s1p1d1",    // Threads share few tiles.
                      "n1 c20 k35 g1 13k5s1p2d1 12k5s1p1d1",   // Winograd's third form.
                      "n2 c110 k75 g1 9k1s1p0d1 9k1s1p0d1",    // Threads split the weights.
                      "n2 c12 k20 g2 31k3s2p1d1 45k2s1p0d2",   // They split the pixels.
                      "n2 c45 k45 g45 27k3s2p1d1 31k3s1p1d1",  // They split the rows.
                      "n1 c203 k301 g1",                       // One sample.
                      "n2 c19 k19 g19 9k5s2p2d1 23k5s2p3d1",   // Each sliding form.
                      "n1 c19 k19 g19 8k2s1p3d1 17k3s2p0d1", "n1 c11 k11 g11 9k3s1p2d2 22k5s1p5d3",
                      "n3 c9 k9 g9 16k7s1p3d1",
                      "n1 c36 k36 g9 7k3s1p1d1 15k3s1p1d1",  // Groups within a vector.
                      "n1 c22 k22 g11 5k3s2p1d1 9k3s2p1d1", "n1 c24 k24 g3 5k3s1p1d1 9k3s1p1d1",
                      "n2 c37 k21 g1 19k4s2p1d1 20k3s3p4d2",  // Phases with unlike taps.
                      "n1 c2 k3 g1 3k2s1p1d1 4k2s2p0d1 3k1s1p0d1 5k3s1p1d1"));

/// The algorithm that runs a call, as it names itself.
std::string FastHostChoice(const ConvProblem& problem, ConvDirection direction,
                           bool keeps_weights) {
  Context ctx = FastHostContext();
  std::vector<WorkNote> notes;
  ctx.notes = &notes;
  const auto zeros = [&](const Shape& shape) {
    return MakeTensor(ctx, shape, RowMajor(DataType::kFloat), Values(shape.count()));
  };
  const Tensor x = zeros(problem.input_shape());
  const Tensor w = zeros(problem.weight_shape());
  const Tensor y = zeros(problem.output_shape());
  ops::ConvCache cache;
  if (keeps_weights) cache.KeepWeights(1);
  const bool is_forward = direction == ConvDirection::kForward;
  ops::RunConvolution(
      ctx, {problem, direction, is_forward ? x : y, w, is_forward ? y : x, {}, {}, &cache});
  return notes.at(0).algorithm;
}

TEST(FastHostConvTest, ChoosesAnAlgorithmThatSuits) {
  const auto choice = [](const char* text, bool keeps_weights = true,
                         ConvDirection direction = ConvDirection::kForward) {
    return FastHostChoice(ConvProblem::Parse(text), direction, keeps_weights);
  };
  EXPECT_EQ(choice("n1 c64 k64 g1 28k3s1p1d1 28k3s1p1d1"), "host_winograd 4x4");
  EXPECT_EQ(choice("n1 c3 k64 g1 28k3s1p1d1 28k3s1p1d1"), "host_direct");
  EXPECT_EQ(choice("n1 c8 k8 g8 9k3s1p1d1 9k3s1p1d1"), "host_sliding");
  EXPECT_EQ(choice("n1 c8 k8 g8 9k4s1p1d1 9k4s1p1d1"), "host_depthwise");
  EXPECT_EQ(choice("n1 c300 k300 g1"), "host_sparse");
  EXPECT_EQ(choice("n4 c300 k300 g1", false), "host_matrix");
  EXPECT_EQ(choice("n1 c8 k8 g1 9k3s2p1d1 9k3s2p1d1", true, ConvDirection::kDataGradient),
            "host_phases");
  EXPECT_EQ(choice("n1 c2 k4 g1 4k3s500000000p0d1", true, ConvDirection::kDataGradient),
            "host_phases");
}

TEST(FastHostConvTest, TheCaffeEngineIsIm2colButForDepthwiseLayers) {
  for (const auto& [text, expected] :
       {std::pair{"n1 c8 k8 g1 9k3s1p1d1", "im2col"}, {"n1 c8 k8 g8 9k3s1p1d1", "host_sliding"}}) {
    ConvProblem problem = ConvProblem::Parse(text);
    problem.engine = Engine::kCaffe;
    EXPECT_EQ(FastHostChoice(problem, ConvDirection::kForward, true), expected);
  }
}

TEST(FastHostConvTest, WeightsArePackedOnceForEachVersion) {
  Context ctx = FastHostContext();
  const ConvReference reference(ConvProblem::Parse("n1 c8 k8 g1 6k3s1p1d1 6k3s1p1d1"));
  for (const ops::ConvAlgorithm* algorithm : {&ops::HostDirect(), &ops::HostWinograd()}) {
    const ConvTrial trial(ctx, reference, ConvDirection::kForward, Ending::kPlain);
    ops::ConvCache cache;
    ops::ConvCall call = trial.call();
    call.cache = &cache;
    cache.KeepWeights(1);
    algorithm->Run(ctx, call);
    std::ranges::fill(call.second.host<float>(), 0.0F);
    algorithm->Run(ctx, call);
    trial.Check();
    cache.KeepWeights(2);
    algorithm->Run(ctx, call);
    EXPECT_EQ(ValuesOf(call.result), Values(call.result.count()));
  }
}

TEST(FastHostConvTest, ZeroTimesAnInfiniteWeightIsNotSkipped) {
  Context ctx = FastHostContext();
  const Format format = RowMajor(DataType::kFloat);
  const double infinity = std::numeric_limits<double>::infinity();
  const Tensor y = ctx.Allocate({2}, format);
  ops::HostSparseProduct().Run(ctx,
                               {ConvProblem::Parse("n1 c3 k2 g1"),
                                ConvDirection::kForward,
                                MakeTensor(ctx, {3}, format, Values{0, 2, 0}),
                                MakeTensor(ctx, {2, 3}, format, Values{1, 2, 3, 4, 5, infinity}),
                                y,
                                {}});
  EXPECT_EQ(ValuesOf(y)[0], 4);
  EXPECT_TRUE(std::isnan(ValuesOf(y)[1]));
}

/// Runs host_direct with the processor's kernels for sparse rows, and counts the calls of those.
class SkippedZerosTest : public ::testing::Test {
 protected:
  static void OnEachThatSkips(const std::function<void()>& action) {
    int tried = 0;
    const int threads = omp_get_max_threads();
    omp_set_num_threads(1);  // A thread's share could be too small.
    OnEveryFastHost([&](Context& /*ctx*/) {
      real = &ops::simd::ActiveKernels();
      if (real->multiply_sparse == nullptr) return;
      ++tried;
      counting = *real;
      counting.multiply_sparse = [](const auto& product, const auto& output) {
        ++sparse_calls;
        real->multiply_sparse(product, output);
      };
      ops::simd::ActivateKernels(counting);
      action();
    });
    omp_set_num_threads(threads);
    if (tried == 0) GTEST_SKIP() << "this processor's kernels do not skip zeros";
  }

  /// The result, with all of x below `threshold` made 0. Only kept weights let zeros be skipped.
  static Values Convolved(const ConvReference& reference, Ending ending, float threshold,
                          bool keeps_weights) {
    Context ctx = FastHostContext();
    const ConvTrial trial(ctx, reference, ConvDirection::kForward, ending);
    ops::ConvCall call = trial.call();
    for (float& x : call.first.host<float>()) x = x < threshold ? 0 : x;
    ops::ConvCache cache;
    if (keeps_weights) cache.KeepWeights(1);
    call.cache = &cache;
    sparse_calls = 0;
    ops::HostDirect().Run(ctx, call);
    return ValuesOf(ops::Dense(ctx, call.result));
  }

  static inline const ops::simd::Kernels* real = nullptr;
  static inline ops::simd::Kernels counting;
  static inline int sparse_calls = 0;
};

TEST_F(SkippedZerosTest, ChangesNoValue) {
  for (const char* text : {"n1 c64 k96 g1 13k1s1p0d1",            // One block, and whole panels.
                           "n1 c150 k101 g1 67k1s1p0d1",          // The rest of each.
                           "n1 c70 k352 g1 12k1s1p0d1",           // Groups of panels.
                           "n1 c23 k128 g1 7k3s2p1d1 9k3s2p1d1",  // Several runs.
                           "n1 c130 k200 g2 14k1s1p0d1"}) {
    SCOPED_TRACE(text);
    const ConvReference reference(ConvProblem::Parse(text), /*all_bits=*/true);
    OnEachThatSkips([&] {
      for (const Ending ending : {Ending::kAccumulate, Ending::kGapped}) {
        const Values dense = Convolved(reference, ending, 0.3F, false);
        EXPECT_EQ(sparse_calls, 0);
        EXPECT_EQ(Convolved(reference, ending, 0.3F, true), dense);
        EXPECT_GT(sparse_calls, 0);
      }
    });
  }
}

TEST_F(SkippedZerosTest, NeedsManyZerosAndFiniteWeightsAndKeepsNan) {
  OnEachThatSkips([] {
    ConvReference reference(ConvProblem::Parse("n12 c64 k96 g1"));
    Convolved(reference, Ending::kPlain, -0.8F, true);
    EXPECT_EQ(sparse_calls, 0);

    const auto nans = [&](float threshold) {
      return std::ranges::count_if(Convolved(reference, Ending::kPlain, threshold, true),
                                   [](double y) { return std::isnan(y); });
    };
    reference.x[70] = std::nan("");
    EXPECT_EQ(nans(9), 96);
    EXPECT_GT(sparse_calls, 0);
    reference.x[70] = 0;
    reference.w.back() = std::numeric_limits<double>::infinity();
    EXPECT_EQ(nans(9), 12);
  });
}

TEST(FastHostConvTest, EveryAlgorithmAppliesAGate) {
  using enum ops::Primitive;
  ops::Formula swish;
  const int x = swish.Input(0);
  const int power = swish.Apply(kExp, swish.Apply(kMultiply, x, swish.Constant(-1)));
  swish.Apply(kDivide, x, swish.Apply(kAdd, power, swish.Constant(1)));
  const ops::Epilogue epilogue{.activation = ops::Activation::Of(swish)};
  for (const char* text :
       {"n1 c19 k21 g1 7k3s1p1d1 9k3s1p1d1", "n1 c19 k19 g19 9k3s2p1d1", "n1 c19 k21 g1"}) {
    const ConvReference reference(ConvProblem::Parse(text));
    for (const ConvDirection direction : {ConvDirection::kForward, ConvDirection::kDataGradient}) {
      Values expected = direction == ConvDirection::kForward ? reference.y : reference.dx;
      for (double& value : expected) value /= 1 + std::exp(-value);
      Context ctx = FastHostContext();
      ASSERT_TRUE(epilogue.activation.runs_in_kernels(ctx));
      for (const ops::ConvAlgorithm* algorithm : ops::FastHostAlgorithms()) {
        const ConvTrial trial(ctx, reference, direction, Ending::kPlain);
        const ops::ConvCall call = trial.call();
        if (algorithm->Refusal(ctx, call)) continue;
        algorithm->Run(ctx,
                       {call.problem, direction, call.first, call.second, call.result, epilogue});
        EXPECT_TRUE(AllClose(ValuesOf(call.result), expected, 1e-5)) << algorithm->name();
      }
    }
  }
}

TEST(FastHostConvTest, ARectifierLetsNanThrough) {
  OnEveryFastHost([](Context& ctx) {
    const Format format = ChannelsLast(DataType::kFloat);
    const Tensor y = ctx.Allocate({1, 2, 1}, format);
    ops::Convolve(ctx, ConvProblem::Parse("n1 c1 k2 g1 2k2s1p0d1"),
                  MakeTensor(ctx, {2}, format, Values{1, 1}),
                  MakeTensor(ctx, {4}, format, Values{std::nan(""), 1, -2, 1}), y,
                  {.activation = {0, 6}});
    EXPECT_TRUE(std::isnan(ValuesOf(y)[0]));
    EXPECT_EQ(ValuesOf(y)[1], 0);
  });
}

}  // namespace
}  // namespace caffe::testing
