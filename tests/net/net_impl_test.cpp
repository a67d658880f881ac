#include <gtest/gtest.h>

#include <numeric>
#include <string>
#include <vector>

#include "support/nets.hpp"

namespace caffe::testing {
namespace {

/// The loss is twice the sum of "out".
const std::string kSummedNet = InputText("x", {3, 4}) + DenseText("hidden", "x") +
                               LayerText("act", "ReLU", "hidden", "act") +
                               DenseText("out", "act", "loss_weight: 2");

class NetImplTest : public ::testing::Test {
 protected:
  void RunBothPasses() {
    impl_.Forward(host_);
    impl_.Backward(host_);
  }
  /// The loss weight, for each row of the input.
  double OutputBiasGradient() const { return net_->params()[3]->cpu_diff()[0]; }

  std::unique_ptr<Net<float>> net_ = MakeNet(kSummedNet);
  NetImpl& impl_ = net_->impl();
  Context host_ = Context::Host(DataType::kFloat);
};

TEST_F(NetImplTest, LossIsTheWeightedSumOfTheSpan) {
  impl_.Forward(host_);
  const Values out = ValuesOf(BlobOf(*net_, "out").data());
  EXPECT_DOUBLE_EQ(impl_.Loss(), 2 * std::accumulate(out.begin(), out.end(), 0.0));
  EXPECT_EQ(impl_.Loss({0, 2}), 0);
}

TEST_F(NetImplTest, ParamDiffsAddUpUntilCleared) {
  RunBothPasses();
  RunBothPasses();
  EXPECT_EQ(OutputBiasGradient(), 12);
  impl_.ClearParamDiffs();
  RunBothPasses();
  EXPECT_EQ(OutputBiasGradient(), 6);
}

TEST_F(NetImplTest, LossScaleMultipliesGradientsWhileItIsSet) {
  impl_.set_loss_scale(MakeTensor(host_, {1}, RowMajor(DataType::kFloat), Values{8}));
  RunBothPasses();
  EXPECT_EQ(OutputBiasGradient(), 48);
  impl_.set_loss_scale({});
  RunBothPasses();
  EXPECT_EQ(OutputBiasGradient(), 54);
}

TEST_F(NetImplTest, LossWeightOfAnInPlaceLayerOutlastsBackward) {
  const auto net =
      MakeNet(InputText("x", {3, 4}) + DenseText("y", "x") +
              LayerText("triple", "Power", "y", "y", "loss_weight: 2 power_param { scale: 3 }"));
  for (int pass = 0; pass < 2; ++pass) {
    net->impl().Forward(host_);
    net->impl().Backward(host_);
    EXPECT_EQ(BlobOf(*net, "y").diff().ReadHost().host<float>()[0], 6);
  }
}

TEST_F(NetImplTest, ForwardFollowsTheInputsShape) {
  BlobOf(*net_, "x").Reshape({5, 4});
  RunBothPasses();
  EXPECT_EQ(BlobOf(*net_, "out").shape(), (Shape{5, 4}));
  EXPECT_EQ(OutputBiasGradient(), 10);
}

TEST_F(NetImplTest, BackwardRefusesBlobsThatWereReshapedSinceForward) {
  impl_.Forward(host_);
  BlobOf(*net_, "x").Reshape({5, 4});
  EXPECT_ERROR(impl_.Backward(host_), "reshaped after its last forward pass");
  impl_.Reshape();
  EXPECT_ERROR(impl_.Backward(host_), "reshaped after its last forward pass");
  RunBothPasses();
  EXPECT_EQ(OutputBiasGradient(), 10);
}

TEST_F(NetImplTest, StaysUsableAfterAnError) {
  BlobOf(*net_, "x").Reshape({3, 5});
  for (int attempt = 0; attempt < 2; ++attempt) {
    EXPECT_ERROR(impl_.Forward(host_), "test.prototxt: layer \"hidden\" (InnerProduct): ");
  }
  EXPECT_ERROR(impl_.Forward(host_, {0, 4}), "numbered 0 to 3");
  BlobOf(*net_, "x").Reshape({3, 4});
  RunBothPasses();
  EXPECT_EQ(OutputBiasGradient(), 6);
}

TEST_F(NetImplTest, CallbacksSeeEveryLayer) {
  std::vector<int> forward;
  std::vector<int> backward;
  impl_.AddCallback(Moment::kAfterForward, [&](int layer) { forward.push_back(layer); });
  impl_.AddCallback(Moment::kBeforeBackward, [&](int layer) { backward.push_back(layer); });
  RunBothPasses();
  EXPECT_EQ(forward, (std::vector{0, 1, 2, 3}));
  EXPECT_EQ(backward, (std::vector{3, 2, 1, 0}));
}

TEST_F(NetImplTest, OnlyKeptBlobsCanBeRead) {
  EXPECT_ERROR(net_->KeepOnly({"hiden"}), "Did you mean \"hidden\"?");
  net_->KeepOnly({"hidden"});
  RunBothPasses();
  EXPECT_NO_THROW(net_->blob_by_name("hidden")->cpu_diff());
  EXPECT_ERROR(net_->blob_by_name("act")->cpu_data(), "Keep");
  net_->KeepAll();
  RunBothPasses();
  EXPECT_NO_THROW(net_->blob_by_name("act")->cpu_data());
}

TEST_F(NetImplTest, ATopThatGetsNoGradientMayHaveBeenFreed) {
  const auto net =
      MakeNet(InputText("x", {3, 4}) + DenseText("y", "x") + LayerText("cut", "Slice", "y", "a b") +
              LayerText("best", "ArgMax", "b", "best") +
              LayerText("loss", "Power", "a", "loss", "loss_weight: 1"));
  net->KeepOnly({});
  NetImpl& impl = net->impl();
  impl.Forward(host_);
  impl.Backward(host_);
  impl.AddCallback(Moment::kAfterBackward, [](int /*layer*/) {});
  impl.Forward(host_);
  impl.Backward(host_);
  EXPECT_EQ(ValuesOf(net->params()[1]->variable().diff()), (Values{6, 6, 0, 0}));
}

TEST_F(NetImplTest, ReducedMemoryInferenceKeepsOnlyOutputs) {
  const auto reduced = MakeNet("reduced_memory_inference: true " + kSummedNet, TEST);
  reduced->impl().Forward(host_);
  impl_.Forward(host_);
  EXPECT_EQ(reduced->impl().Loss(), impl_.Loss());
  EXPECT_TRUE(BlobOf(*reduced, "act").data().is_discarded());
  EXPECT_ERROR(reduced->impl().Backward(host_), "for inference only");
}

}  // namespace
}  // namespace caffe::testing
