// Which engine runs a layer, and the parts of CAFFE and INTEL_SPATIAL that conv_test.cpp misses.
#include <cstdlib>
#include <filesystem>
#include <map>

#include "caffe/config.hpp"
#include "caffe/ops/conv/engines.hpp"
#include "caffe/ops/conv/im2col_gemm/im2col_gemm.hpp"
#include "caffe/ops/conv/spatial/plan.hpp"
#include "caffe/ops/conv/spatial/spatial.hpp"
#include "ops/conv_trial.hpp"
#include "support/devices.hpp"
#include "support/nets.hpp"

namespace caffe::testing {
namespace {

std::string EngineLayerText(std::string_view name, std::string_view type, std::string_view bottom,
                            std::string_view settings, Engine engine) {
  return LayerText(name, type, bottom, name,
                   fmt::format("convolution_param {{ num_output: 8 {} engine: {} }}", settings,
                               EngineName(engine)));
}

/// The ordinary 2-D convolutions, whose names start with "conv", among other kinds of layer.
std::string EngineNetText(Engine engine) {
  const auto conv = [&](const char* name, const char* bottom, const char* settings) {
    return EngineLayerText(name, "Convolution", bottom, settings, engine);
  };
  return "force_backward: true " + InputText("x", {2, 8, 7, 6}) +
         conv("conv_plain", "x", "kernel_size: 3 pad: 1 bias_term: false") +
         LayerText("norm", "BatchNorm", "conv_plain", "norm") +
         LayerText("tanh", "TanH", "norm", "tanh") +
         conv("conv_dilated", "tanh", "kernel_size: 3 pad: 2 dilation: 2 group: 2") +
         conv("conv_strided", "conv_dilated", "kernel_size: 3 pad: 1 stride: 2") +
         conv("conv_pointwise", "conv_strided", "kernel_size: 1") +
         EngineLayerText("conv_up", "Deconvolution", "conv_pointwise", "kernel_size: 2 stride: 2",
                         engine) +
         LayerText("pool", "Pooling", "conv_up", "pool",
                   "pooling_param { pool: AVE kernel_size: 3 stride: 2 }") +
         DenseText("dense", "pool") + LayerText("softmax", "Softmax", "dense", "softmax") +
         LayerText("loss", "Reduction", "softmax", "loss",
                   "reduction_param { operation: SUMSQ } loss_weight: 1");
}

/// Returns the algorithms that each layer noted.
std::map<std::string, std::vector<std::string>> RunBothWays(const Net<float>& net, Context ctx) {
  std::vector<WorkNote> notes;
  ctx.notes = &notes;
  net.impl().Forward(ctx);
  net.impl().Backward(ctx);
  std::map<std::string, std::vector<std::string>> algorithms;
  for (const WorkNote& note : notes) {
    if (note.flops > 0) algorithms[note.scope].push_back(note.algorithm);
  }
  return algorithms;
}

struct EngineCase {
  Engine engine;
  const char* algorithm;  ///< Part of the name of each of its algorithms, and of no other.
};

class ConvEngineTest : public ::testing::TestWithParam<EngineCase> {
 protected:
  void SetUp() override {
    REQUIRE_DEVICE();
    if (GetParam().engine == Engine::kFft && CAFFE_HAS_VKFFT == 0) GTEST_SKIP() << "no VkFFT";
  }

  static void CheckNet(Engine of_layers, Engine of_run) {
    const auto expected = MakeNet(EngineNetText(Engine::kDefault));
    RunBothWays(*expected, Context::Host(DataType::kFloat));
    const auto net = MakeNet(EngineNetText(of_layers));
    Context ctx(TestDevice(), DataType::kFloat);
    ctx.engine = of_run;
    auto algorithms = RunBothWays(*net, ctx);
    for (const std::string& layer : net->layer_names()) {
      if (!layer.starts_with("conv")) continue;
      EXPECT_EQ(algorithms[layer].size(), std::size(kConvDirections)) << layer;
      for (const std::string& algorithm : algorithms[layer]) {
        EXPECT_PRED_FORMAT2(::testing::IsSubstring, GetParam().algorithm, algorithm) << layer;
      }
    }
    const double tolerance = 1e-4;
    EXPECT_TRUE(AllClose(ValuesOf(BlobOf(*net, "softmax").data()),
                         ValuesOf(BlobOf(*expected, "softmax").data()), tolerance));
    EXPECT_TRUE(AllClose(ValuesOf(BlobOf(*net, "x").diff()),
                         ValuesOf(BlobOf(*expected, "x").diff()), tolerance));
    EXPECT_TRUE(AllClose(ValuesOf(net->impl().graph().params.learnable[0]->diff()),
                         ValuesOf(expected->impl().graph().params.learnable[0]->diff()),
                         tolerance));
  }
};

TEST_P(ConvEngineTest, RunsTheLayersThatNameIt) { CheckNet(GetParam().engine, Engine::kDefault); }

TEST_P(ConvEngineTest, OverridesTheLayersForAWholeRun) {
  CheckNet(GetParam().engine == Engine::kCaffe ? Engine::kLibDnn : Engine::kCaffe,
           GetParam().engine);
}

INSTANTIATE_TEST_SUITE_P(Conv, ConvEngineTest,
                         ::testing::Values(EngineCase{Engine::kCaffe, "im2col_gemm"},
                                           EngineCase{Engine::kLibDnn, "implicit_gemm"},
                                           EngineCase{Engine::kSpatial, "spatial"},
                                           EngineCase{Engine::kFft, "fft"}),
                         [](const auto& info) {
                           return std::string(EngineName(info.param.engine));
                         });

// Oclgrind simulates a GPU, and refuses any launch beyond its limits. FFT takes it too long.
TEST(ConvSmallDeviceTest, NetsRunInGroupsOf64With16KiB) {
  REQUIRE_DEVICE();
  if (std::system("command -v oclgrind >/dev/null") != 0) GTEST_SKIP() << "no oclgrind";
  const std::string command = fmt::format(
      "env -u GTEST_TOTAL_SHARDS -u GTEST_SHARD_INDEX oclgrind --max-wgsize 64 "
      "--local-mem-size 16384 '{}' --gtest_brief=1 --gtest_filter='*ConvEngineTest.Runs*:-*FFT'",
      std::filesystem::read_symlink("/proc/self/exe").string());
  EXPECT_EQ(std::system(command.c_str()), 0);
}

/// Runs two depthwise layers and an InnerProduct twice, in a process of its own, since a process
/// gives each warning once. Its log must be one line, which matches `warning`.
void ExpectOneEngineWarning(bool on_device, Engine engine, const std::string& warning) {
  const auto run = [&] {
    const char* settings = "kernel_size: 3 pad: 1 group: 8";
    const auto net =
        MakeNet(InputText("x", {2, 8, 7, 6}) +
                EngineLayerText("first", "Convolution", "x", settings, Engine::kDefault) +
                EngineLayerText("second", "Convolution", "first", settings, Engine::kDefault) +
                DenseText("dense", "second"));
    Context ctx(on_device ? TestDevice() : nullptr, DataType::kFloat);
    ctx.engine = engine;
    RunBothWays(*net, ctx);
    const std::string algorithm = RunBothWays(*net, ctx).at("second").at(0);
    std::_Exit(on_device && algorithm.find("depthwise") == std::string::npos ? 1 : 0);
  };
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(run(), ::testing::ExitedWithCode(0), "^[^\n]*" + warning + "[^\n]*\n$");
}

TEST(ConvFallbackTest, DepthwiseLayersKeepTheirKernels) {
  REQUIRE_DEVICE();
  ExpectOneEngineWarning(true, Engine::kCaffe,
                         "CAFFE engine does not take layer \"first\" [^\n]*: it is depthwise");
}

TEST(ConvFallbackTest, TheHostSaysWhatNeedsADevice) {
  ExpectOneEngineWarning(
      false, Engine::kSpatial,
      "INTEL_SPATIAL engine does not take layer \"first\" [^\n]*: it needs an OpenCL");
}

TEST(ConvIm2colTest, TakesLargeImagesInBands) {
  REQUIRE_DEVICE();
  const ConvReference reference(ConvProblem::Parse("n3 c32 k8 g2 41k5s2p3d2 37k5s1p1d1"));
  Context ctx(TestDevice(), DataType::kFloat);
  for (const ConvDirection direction : kConvDirections) {
    CheckAlgorithm(ctx, ops::Im2colGemm(), reference, direction, {{"scratch_mib", 1}});
  }
}

class SubGroupMappingTest : public ::testing::TestWithParam<SubGroupMapping> {};

// Block reads and a rest of channels, whole and ragged tiles, phases of two taps and of one.
TEST_P(SubGroupMappingTest, RunsDirectAndGemmLikeKernels) {
  REQUIRE_DEVICE();
  const Index least_lanes = GetParam() == SubGroupMapping::kIntel ? 4 : 2;
  const Index lanes = TestDevice()->info().is_gpu ? 16 : least_lanes;
  const ops::SpatialTile tile{lanes, lanes, 2, 2, 2};
  if (std::ranges::count(SubGroupMappings(TestDevice()->info(), tile.lanes), GetParam()) == 0) {
    GTEST_SKIP() << "the device does not have it";
  }
  const ConvReference reference(ConvProblem::Parse("n2 c37 k35 g1 7k2s1p1d2 19k3s2p1d1"));
  Context ctx(TestDevice(), DataType::kFloat);
  for (const ConvDirection direction : kConvDirections) {
    for (const auto& [direct, splits] : {std::pair{true, 1}, {false, 1}, {false, 3}}) {
      CheckAlgorithm(ctx, ops::SpatialConvolution(), reference, direction,
                     ops::ToVariant(ops::SpatialPlan{GetParam(), direct, tile, splits}));
    }
  }
}

TEST_P(SubGroupMappingTest, ReadsBlocksOfSixteenBits) {
  REQUIRE_DEVICE();
  const DeviceInfo& device = TestDevice()->info();
  if (GetParam() != SubGroupMapping::kIntel || !device.HasExtension("cl_intel_subgroups_short")) {
    GTEST_SKIP() << "only Intel's sub-groups have such reads";
  }
  const Index lanes = device.is_gpu ? 16 : 8;
  const ops::SpatialPlan plan{GetParam(), false, {lanes, lanes, 2, 2, 2}};
  const ConvReference reference(ConvProblem::Parse("n2 c38 k34 g1 7k2s1p1d2 19k3s2p1d1"));
  Context ctx(TestDevice(), DataType::kFloat, Precision::kBf16);
  for (const auto direction : {ConvDirection::kForward, ConvDirection::kWeightGradient}) {
    CheckAlgorithm(ctx, ops::SpatialConvolution(), reference, direction, ops::ToVariant(plan));
  }
}

INSTANTIATE_TEST_SUITE_P(Conv, SubGroupMappingTest,
                         ::testing::Values(SubGroupMapping::kIntel, SubGroupMapping::kPtx,
                                           SubGroupMapping::kKhr, SubGroupMapping::kLocal),
                         [](const auto& info) { return std::string(NameOf(info.param)); });

}  // namespace
}  // namespace caffe::testing
