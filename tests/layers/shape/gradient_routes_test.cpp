// What the table tests cannot show: ties, random masks, and layers that work on each other's blobs.
#include <algorithm>
#include <cmath>
#include <map>

#include "caffe/layers/shape/common_format.hpp"
#include "support/modes.hpp"
#include "support/nets.hpp"

namespace caffe::testing {
namespace {

class GradientRouteTest : public ModeTest {
 protected:
  /// Runs a net forward from the inputs, and back from a gradient of ones in blob "y".
  void RunNet(const std::map<std::string, Values>& inputs, const std::string& layers) {
    std::string text = "force_backward: true ";
    for (const auto& [name, values] : inputs) text += InputText(name, {std::ssize(values)});
    net_ = MakeNet(text + layers);
    for (const auto& [name, values] : inputs) {
      std::ranges::copy(values, net_->blob_by_name(name)->mutable_cpu_data());
    }
    net_->Forward();
    Blob<float>& y = *net_->blob_by_name("y");
    std::fill_n(y.mutable_cpu_diff(), y.count(), 1);
    net_->Backward();
  }

  Values Data(const std::string& name) const { return ValuesOf(BlobOf(*net_, name).data()); }
  Values Diff(const std::string& name) const { return ValuesOf(BlobOf(*net_, name).diff()); }

 private:
  std::unique_ptr<Net<float>> net_;
};
RUN_IN_BOTH_MODES(GradientRouteTest);

TEST_P(GradientRouteTest, EqualMaximaGoToTheSecondBottomElseTheEarliest) {
  RunNet({{"a", {5, 5, 0, 0}}, {"b", {5, 0, 5, 0}}, {"c", {5, 5, 5, 5}}},
         LayerText("max", "Eltwise", "a b c", "y", "eltwise_param { operation: MAX }"));
  EXPECT_EQ(Diff("a"), (Values{0, 1, 0, 0}));
  EXPECT_EQ(Diff("b"), (Values{1, 0, 1, 0}));
  EXPECT_EQ(Diff("c"), (Values{0, 0, 0, 1}));
}

TEST_P(GradientRouteTest, DropoutMasksTheGradientAsItDidTheData) {
  RunNet({{"x", Values(64, 1)}}, LayerText("drop", "Dropout", "x", "y"));
  const Values y = Data("y");
  EXPECT_EQ(Diff("x"), y);
  EXPECT_NEAR(std::ranges::count(y, 2), 32, 20);
}

TEST_P(GradientRouteTest, AnActivationOutlivesTheOverwritingOfItsTop) {
  RunNet({{"x", {0, 0, 0, 0}}},
         LayerText("squash", "Sigmoid", "x", "y") +
             LayerText("stretch", "Power", "y", "y", "power_param { scale: 8 }"));
  EXPECT_EQ(Data("y"), Values(4, 4));
  EXPECT_EQ(Diff("x"), Values(4, 2));
}

TEST_P(GradientRouteTest, SoftmaxOutlivesTheOverwritingOfItsTop) {
  // The derivative of the sum of log(p) is 1 - 2p.
  RunNet({{"x", {0, std::log(3)}}},
         LayerText("prob", "Softmax", "x", "y", "softmax_param { axis: 0 }") +
             LayerText("log", "Log", "y", "y"));
  EXPECT_TRUE(AllClose(Diff("x"), Values{0.5, -0.5}, ToleranceFor(DataType::kFloat)));
}

TEST_P(GradientRouteTest, SplitSkipsTopsWithoutAGradient) {
  RunNet({{"x", {1, 2, 3, 4}}},
         LayerText("fork", "Split", "x", "quiet y") + LayerText("hush", "Silence", "quiet", ""));
  EXPECT_EQ(Diff("x"), Values(4, 1));
}

TEST(CommonFormatTest, PrefersChannelsLastAndSixteenBits) {
  REQUIRE_DEVICE();
  const Context ctx(TestDevice(), DataType::kFloat);
  Variable first(DataType::kFloat, {2, 3, 4});
  Variable second(DataType::kFloat, {2, 3, 4});
  first.data().Write(ctx, RowMajor(DataType::kHalf));
  second.data().Write(ctx, ChannelsLast(DataType::kFloat));
  EXPECT_EQ(CommonFormat(ctx, {&first.data(), &second.data()}), ChannelsLast(DataType::kHalf));
}

}  // namespace
}  // namespace caffe::testing
