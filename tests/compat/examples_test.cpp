#include <fmt/format.h>

#include <cstdlib>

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

}  // namespace
}  // namespace caffe::testing
