#include <set>

#include "caffe/base/atomic_file.hpp"
#include "caffe/layer_factory.hpp"
#include "caffe/verify/cases.hpp"
#include "caffe/verify/int8_checks.hpp"
#include "caffe/verify/net_run.hpp"
#include "support/command.hpp"
#include "support/devices.hpp"
#include "support/fast_host.hpp"
#include "support/files.hpp"
#include "support/nets.hpp"

namespace caffe::testing {
namespace {

/// False for the types that other tests and their plug-ins register.
bool IsBuiltInType(const std::string& type) {
  LayerParameter settings;
  settings.set_type(type);
  settings.mutable_inner_product_param()->set_num_output(1);  // For a subclass of InnerProduct.
  try {
    return LayerRegistry<float>::CreateLayer(settings)->builtin() != nullptr;
  } catch (const Error&) {
    return true;  // Only a built-in layer checks its settings this early.
  }
}

TEST(VerifyCasesTest, EveryLayerTypeThatComputesHasOne) {
  // These read, write or hold values, and have no arithmetic on a device.
  std::set<std::string, std::less<>> covered = {
      "Data",          "DummyData",      "HDF5Data",     "HDF5Output",
      "ImageData",     "Input",          "MemoryData",   "Parameter",
      "Python",        "Silence",        "WindowData",   "AnnotatedData",
      "ImageMaskData", "DenseImageData", "ImageSegData", "ImageLabelmapData",
      "Assert",        "Constant",       "Shape",        "ContinuationIndicator"};
  covered.emplace("Centred");  // Another test's plug-in, whose formula lowers as a built-in's does.
  for (const std::span cases : {verify::LayerCases(), verify::Int8Cases()}) {
    for (const verify::NetCase& net_case : cases) covered.emplace(net_case.layers.at(0).type);
  }
  for (const std::string& type : LayerRegistry<float>::LayerTypeList()) {
    EXPECT_TRUE(covered.contains(type) || !IsBuiltInType(type))
        << "src/caffe/verify/cases.cpp needs a line for " << type;
  }
}

// A case that overflows, or gives nothing but zeros, would pass on any device.
TEST(VerifyCasesTest, EachHasFiniteResultsThatAreNotAllZero) {
  for (const std::span cases : {verify::LayerCases(), verify::FusionCases(), verify::Int8Cases()}) {
    for (const verify::NetCase& net_case : cases) {
      SCOPED_TRACE(net_case.ToString());
      verify::NetRun run([&](const Context& ctx) { return MakeCaseNet(net_case, ctx); },
                         Context::Host(DataType::kFloat));
      run.Forward(run.graph().all_layers());
      double sum = 0;
      for (const int output : run.graph().outputs) {
        for (const double value : ValuesOf(run.graph().blob(output).data())) sum += std::abs(value);
      }
      EXPECT_TRUE(std::isnormal(sum)) << sum;
      if (net_case.phase != TRAIN) continue;
      run.SeedGradients(1);
      EXPECT_NO_THROW(run.Backward(run.graph().all_layers()));
    }
  }
}

TEST(VerifyNetTest, FindsADifferenceThatOnlyThePlannedPassHas) {
  REQUIRE_DEVICE();
  // The fourth net is the device's planned one. It gets other weights, as if a pass had erred.
  int made = 0;
  const auto make_net = [&](const Context& ctx) {
    auto net = MakeCaseNet(verify::FusionCases()[2], ctx);
    if (++made == 4) {
      net->graph().params.learnable[0]->data().ModifyHost().host<float>()[0] += 0.01F;
    }
    return net;
  };
  ExpectLines(verify::CompareNetWithHost(make_net, {TestDevice(), DataType::kFloat}).failure,
              {"blob \"y\" is off by", "only when layers are fused"});
}

TEST(VerifyInt8Test, FindsOneWeightThatIsOff) {
  for (const verify::NetCase& net_case : verify::Int8Cases()) {
    SCOPED_TRACE(net_case.ToString());
    for (const float change : {0.0F, 0.01F}) {
      const auto make_net = [&](const Context& ctx) {
        auto net = MakeCaseNet(net_case, ctx);
        if (ctx.fast_host) {
          net->graph().params.learnable[0]->data().ModifyHost().host<float>()[0] += change;
        }
        return net;
      };
      const verify::Finding finding = verify::CheckInt8Net(make_net, FastHostContext())
                                          .value_or(verify::Finding{-1, "skipped"});
      EXPECT_EQ(finding.error > 0, change != 0);
      EXPECT_EQ(finding.failure.empty(), change == 0) << finding.failure;
    }
  }
}

class VerifyCommandTest : public FileTest {
 protected:
  void SetUp() override { REQUIRE_DEVICE(); }

  static std::string Verify(const std::string& flags, int status = 0) {
    return CommandOutput(fmt::format("verify -gpu {} {}", TestDevice()->info().number, flags),
                         status);
  }

  /// Of a net with two Wrong layers of these names.
  static std::string VerifyModel(const char* first, const char* second, int status) {
    WriteFile("net.prototxt", InputText("x", {3, 8}) + DenseText("a", "x") +
                                  LayerText(first, "Wrong", "a", "b") + DenseText("c", "b") +
                                  LayerText(second, "Wrong", "c", "d") + DenseText("y", "d"));
    return Verify("-model net.prototxt -plugin '" CAFFE_WRONG_LAYER "'", status);
  }
};

TEST_F(VerifyCommandTest, ReportsOnTheChecksThatAFilterLeaves) {
  ExpectLines(Verify("-only TanH"),
              {TestDevice()->info().driver.c_str(), "fp32", "bf16", "\nlayers  ", "PASSED: all"});
  ExpectLines(Verify("-only AdamW -precision fp32"), {"\nsolvers  ", "PASSED: all 1 checks"});
  ExpectLines(Verify("-only 'im2col_gemm forward' -precision fp32"), {"\nCAFFE im2col_gemm  "});
  ExpectLines(Verify("-only int8 -precision fp32"), {"\nint8  ", "PASSED: all 3 checks"});
  // The six of that group, and ConfusionMatrix.
  ExpectLines(Verify("-only fusion -precision fp32"), {"\nfusion  ", "PASSED: all 7 checks"});
}

TEST_F(VerifyCommandTest, NeverPassesWithoutChecking) {
  ExpectLines(Verify("-only Nothing", 1), {"no check that applies to this device has \"Nothing\""});
  ExpectLines(Verify("-weights some.caffemodel", 1), {"-weights needs -model"});
}

TEST_F(VerifyCommandTest, NamesTheFirstLayerThatDiffers) {
  ExpectLines(VerifyModel("right", "also right", 0), {"PASSED in fp32"});
  ExpectLines(VerifyModel("backward", "forward", 1),
              {"FAILED", R"(layer "forward" (Wrong): top "d" is off by 1.0e-03)"});
  ExpectLines(VerifyModel("backward", "right", 1),
              {R"(layer "backward" (Wrong): the gradient of bottom "a" is off by 1.0e-03)"});
}

}  // namespace
}  // namespace caffe::testing
