#include <fmt/format.h>

#include <cstdlib>
#include <numeric>

#include "caffe/base/atomic_file.hpp"
#include "caffe/caffe.hpp"
#include "caffe/io/file_contents.hpp"
#include "support/modes.hpp"
#include "support/nets.hpp"

namespace caffe::testing {
namespace {

class ExampleTest : public ModeTest {
 protected:
  /// What the classify example prints, to either stream. `succeeds` is what its status must say.
  static std::string Classify(const std::string& arguments, bool succeeds) {
    const int device = GetParam() == Caffe::GPU ? TestDevice()->info().number : -1;
    const std::string command = fmt::format("'{}/classify' -gpu {} {} >printed 2>&1",
                                            CAFFE_EXAMPLE_BUILDS, device, arguments);
    EXPECT_EQ(std::system(command.c_str()) == 0, succeeds);
    return io::ReadFile("printed");
  }
};
RUN_IN_BOTH_MODES(ExampleTest);

TEST_P(ExampleTest, ClassifyRanksTheScoresOfAnImage) {
  const std::string model = InputText("image", {10, 1, 2, 2}) + DenseText("scores", "image");
  WriteFile("deploy.prototxt", model);
  // Pixels 10 to 13 become 4.5, 5, 5.5 and 6; class k scores pixel k times k + 1.
  const auto trained = FromText<NetParameter>(R"(layer { name: "scores"
      blobs { shape { dim: [4, 4] } data: [1, 0, 0, 0,  0, 2, 0, 0,  0, 0, 3, 0,  0, 0, 0, 4] }
      blobs { shape { dim: 4 } data: [0, 0, 0, 0] } })");
  WriteProtoToBinaryFile(trained, "net.caffemodel");
  WriteFile("image.pgm", PortableImage(CountingImage(1, 2, 2, 10)));

  EXPECT_PRED_FORMAT2(
      ::testing::IsSubstring, "class 3: 24\nclass 2: 16.5\nclass 1: 10\nclass 0: 4.5\n",
      Classify("-model deploy.prototxt -weights net.caffemodel -mean 1 -scale 0.5 image.pgm",
               true));
}

TEST_P(ExampleTest, ClassifyNamesAMissingModel) {
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "absent.prototxt",
                      Classify("-model absent.prototxt -weights none image.pgm", false));
}

TEST_P(ExampleTest, ThePluginLayerLearnsItsParameter) {
  LoadPlugin(CAFFE_EXAMPLE_BUILDS "/libsine_layer.so");
  const std::unique_ptr<Solver<float>> solver(
      SolverRegistry<float>::CreateSolver(CAFFE_EXAMPLE_SOURCES "/plugin_layer/solver.prototxt"));
  solver->Solve();
  EXPECT_NEAR(solver->net()->layer_by_name("fit")->blobs()[0]->cpu_data()[0], 2, 1e-3);
}

TEST_P(ExampleTest, TheFormulaPluginEqualsSwishAndFusesAsThatDoes) {
  LoadPlugin(CAFFE_EXAMPLE_BUILDS "/liblearned_swish_layer.so");
  const auto net_with = [](const std::string& activation) {
    WriteFile("net.prototxt", "force_backward: true " + InputText("x", {2, 3}) + activation +
                                  LayerText("z", "TanH", "y", "z", "loss_weight: 1"));
    auto net = std::make_unique<Net<float>>("net.prototxt", TRAIN);
    net->KeepOnly({"x"});
    FillRandomly(BlobOf(*net, "x").data(), 1);
    net->ForwardBackward();
    return net;
  };
  const auto own = net_with(
      LayerText("y", "LearnedSwish", "x", "y", "learned_swish_param { filler { value: 2 } }"));
  const auto built_in = net_with(LayerText("y", "Swish", "x", "y", "swish_param { beta: 2 }"));
  EXPECT_TRUE(
      AllClose(ValuesOf(BlobOf(*own, "z").data()), ValuesOf(BlobOf(*built_in, "z").data()), 1e-5));
  EXPECT_TRUE(
      AllClose(ValuesOf(BlobOf(*own, "x").diff()), ValuesOf(BlobOf(*built_in, "x").diff()), 1e-5));
  EXPECT_EQ(own->learnable_params()[0]->shape(), std::vector{3});
  EXPECT_GT(own->learnable_params()[0]->asum_diff(), 0);
  const std::vector<StepSummary> steps = own->impl().Steps(Context::Current(DataType::kFloat));
  EXPECT_EQ(std::ranges::count(steps, std::vector{1, 2}, &StepSummary::layers), 1);
}

TEST_P(ExampleTest, TheKernelPluginRollsBothWays) {
  LoadPlugin(CAFFE_EXAMPLE_BUILDS "/libroll_layer.so");
  WriteFile("net.prototxt",
            "force_backward: true " + InputText("x", {1, 3, 2}) +
                LayerText("y", "Roll", "x", "y", "roll_param { axis: 1 shift: -5 }"));
  Net<float> net("net.prototxt", TRAIN);
  std::iota(net.input_blobs()[0]->mutable_cpu_data(), net.input_blobs()[0]->mutable_cpu_data() + 6,
            0);
  Blob<float>& y = *net.Forward()[0];
  EXPECT_EQ(ValuesOf(y.variable().data()), (Values{4, 5, 0, 1, 2, 3}));
  caffe_copy(6, y.cpu_data(), y.mutable_cpu_diff());
  net.Backward();
  EXPECT_EQ(ValuesOf(BlobOf(net, "x").diff()), (Values{0, 1, 2, 3, 4, 5}));
}

TEST_P(ExampleTest, APluginsSettingsAreCheckedAsOthersAre) {
  LoadPlugin(CAFFE_EXAMPLE_BUILDS "/libroll_layer.so");
  const auto error_of = [](const std::string& type, const std::string& settings) {
    WriteFile("net.prototxt",
              "input: 'x' input_shape { dim: 2 }\nlayer { name: 'y' bottom: 'x' top: 'y' type: '" +
                  type + "'\n" + settings + " }");
    return ErrorOf([] { Net<float>("net.prototxt", TEST); });
  };
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "net.prototxt:3",
                      error_of("Roll", "roll_param { shiftt: 1 }"));
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "\"shift\"",
                      error_of("Roll", "roll_param { shiftt: 1 }"));
  EXPECT_PRED_FORMAT2(::testing::IsSubstring, "roll_param.shift has no effect",
                      error_of("ReLU", "roll_param { shift: 2 }"));
}

}  // namespace
}  // namespace caffe::testing
