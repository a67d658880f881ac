// OpenCL Caffe's `fuse_type`, against known values and against the separate layers.
#include <fmt/format.h>

#include <string>

#include "support/layer_test.hpp"
#include "support/modes.hpp"
#include "support/nets.hpp"

namespace caffe::testing {
namespace {

/// 2 * x + 1, and what `fields` append.
std::string FusedDoubling(const std::string& fields) {
  return "convolution_param { num_output: 1 kernel_size: 1 weight_filler { value: 2 } "
         "bias_filler { value: 1 } " +
         fields + " }";
}

const BottomCase kFusedLine{.shape = {1, 1, 3}, .values = {-3, -1, 2}};

const LayerCase kFusedConvolutionCases[] = {
    {.name = "relu",
     .settings = FusedDoubling("fuse_type: FUSED_CONV_RELU"),
     .bottoms = {kFusedLine},
     .expected = {{0, 0, 5}}},
    {.name = "sum_and_leaky_relu",
     .settings =
         FusedDoubling("fuse_type: FUSED_CONV_ELTWISE_RELU relu_param { negative_slope: 0.5 }"),
     .bottoms = {kFusedLine, {.shape = {1, 1, 3}, .values = {1, 4, -7}}},
     .expected = {{-2, 3, -1}}},
    {.name = "sum_on_another_axis",
     .settings = FusedDoubling("fuse_type: FUSED_CONV_ELTWISE_RELU axis: 2"),
     .bottoms = {{.shape = {2, 2, 3, 4}}, {.shape = {2, 2, 1, 4}}}},
    {.name = "sum_of_another_shape",
     .settings = FusedDoubling("fuse_type: FUSED_CONV_ELTWISE_RELU"),
     .bottoms = {kFusedLine, {.shape = {1, 1, 4}}},
     .error = "adds it to a result of 1x1x3"},
    {.name = "weighted_sum",
     .settings = FusedDoubling("fuse_type: FUSED_CONV_ELTWISE_RELU eltwise_param { coeff: 2 }"),
     .bottoms = {kFusedLine, kFusedLine},
     .error = "only a plain SUM"},
    {.name = "pooling",
     .settings = FusedDoubling("fuse_type: FUSED_CONV_MAX_POOLING_RELU"),
     .bottoms = {kFusedLine},
     .error = "a Pooling layer after it"},
};
INSTANTIATE_TEST_SUITE_P(FusedConvolution, LayerTest,
                         ::testing::ValuesIn(CasesFor("Convolution", kFusedConvolutionCases)),
                         CaseName);

class FuseTypeTest : public ModeTest {
 protected:
  /// Both nets lead from "x" and "z" to "y".
  static void ExpectAlike(const std::string& fused, const std::string& separate) {
    const auto run = [](const std::string& layers) {
      auto net = MakeNet("force_backward: true " + InputText("x", {2, 4, 9, 8}) +
                         InputText("z", {2, 4, 9, 8}) + layers);
      net->Forward();
      FillRandomly(BlobOf(*net, "y").diff(), 5);
      net->Backward();
      std::vector<Values> results{ValuesOf(BlobOf(*net, "y").data()),
                                  ValuesOf(BlobOf(*net, "x").diff()),
                                  ValuesOf(BlobOf(*net, "z").diff())};
      for (const auto& param : net->params()) results.push_back(ValuesOf(param->variable().diff()));
      return results;
    };
    const std::vector<Values> actual = run(fused);
    const Caffe::Brew mode = Caffe::mode();
    Caffe::set_mode(Caffe::CPU);
    const std::vector<Values> expected = run(separate);
    Caffe::set_mode(mode);
    for (size_t i = 0; i < expected.size(); ++i) {
      EXPECT_TRUE(AllClose(actual.at(i), expected[i], 1e-4)) << "result " << i;
    }
  }
};

TEST_P(FuseTypeTest, EveryEngineAddsAndRectifies) {
  const std::string slope = "relu_param { negative_slope: 0.25 }";
  const auto settings = [](const std::string& fields) {
    return "convolution_param { num_output: 4 kernel_size: 3 pad: 1 " + fields + " }";
  };
  for (const char* engine : {"DEFAULT", "CAFFE", "LIBDNN", "INTEL_SPATIAL", "FFT"}) {
    SCOPED_TRACE(engine);
    const std::string fields =
        fmt::format("engine: {} fuse_type: FUSED_CONV_ELTWISE_RELU {}", engine, slope);
    ExpectAlike(LayerText("conv", "Convolution", "x z", "y", settings(fields)),
                LayerText("conv", "Convolution", "x", "conv", settings("")) +
                    LayerText("sum", "Eltwise", "conv z", "y") +
                    LayerText("relu", "ReLU", "y", "y", slope));
  }
}

TEST_P(FuseTypeTest, LRNPools) {
  const std::string windows = "pooling_param { kernel_size: 3 stride: 2 }";
  ExpectAlike(
      LayerText("lrn", "LRN", "x", "y", "lrn_param { fuse_type: FUSED_POOL_MAX " + windows + " }"),
      LayerText("lrn", "LRN", "x", "lrn") + LayerText("pool", "Pooling", "lrn", "y", windows));
  EXPECT_ERROR(
      MakeNet(InputText("x", {1, 1, 2, 2}) +
              LayerText("lrn", "LRN", "x", "y",
                        "lrn_param { fuse_type: FUSED_POOL_MAX pooling_param { pool: AVE } }")),
      "only MAX pooling");
}

RUN_IN_BOTH_MODES(FuseTypeTest);

}  // namespace
}  // namespace caffe::testing
