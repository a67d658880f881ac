// Every plan must give what the plain plan gives, in every blob that is kept.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "net/small_nets.hpp"
#include "support/devices.hpp"
#include "support/fast_host.hpp"
#include "support/nets.hpp"

namespace caffe::testing {
namespace {

constexpr const char* kAllPasses = "fusion,concat,gradient_sums,memory";

/// "first layer:number of layers" for each step of several.
std::string GroupsOf(const Net<float>& net, const Context& ctx) {
  std::vector<std::string> groups;
  for (const StepSummary& step : net.engine().Steps(ctx)) {
    if (step.layers.size() > 1) {
      groups.push_back(fmt::format("{}:{}", step.name, step.layers.size()));
    }
  }
  return fmt::format("{}", fmt::join(groups, " "));
}

/// All gradients as one list, since that of a bias before a BatchNorm is only rounding error.
Values GradientsOf(const Net<float>& net) {
  Values all;
  for (const Variable* param : net.engine().graph().params.learnable) {
    const Values values = ValuesOf(param->diff());
    all.insert(all.end(), values.begin(), values.end());
  }
  return all;
}

double RelativeDistance(const Values& actual, const Values& expected) {
  double distance = 0;
  double length = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    distance = std::hypot(distance, actual.at(i) - expected[i]);
    length = std::hypot(length, expected[i]);
  }
  return distance / length;
}

void ExpectSameParams(const Net<float>& net, const Net<float>& plain, double tolerance) {
  EXPECT_TRUE(AllClose(GradientsOf(net), GradientsOf(plain), tolerance));
  for (size_t i = 0; i < net.params().size(); ++i) {
    EXPECT_TRUE(AllClose(ValuesOf(net.params()[i]->variable().data()),
                         ValuesOf(plain.params()[i]->variable().data()), tolerance))
        << "parameter " << i;
  }
}

void ExpectSameBlobs(const Net<float>& net, const Net<float>& plain,
                     const std::vector<std::string>& names, double tolerance) {
  for (const std::string& name : names) {
    const Variable& blob = BlobOf(net, name);
    const Variable& expected = BlobOf(plain, name);
    EXPECT_TRUE(AllClose(ValuesOf(blob.data()), ValuesOf(expected.data()), tolerance)) << name;
    EXPECT_TRUE(AllClose(ValuesOf(blob.diff()), ValuesOf(expected.diff()), tolerance)) << name;
  }
}

std::vector<SmallNet> SmallNetsInBothModes() {
  std::vector<SmallNet> nets(std::begin(kSmallNets), std::end(kSmallNets));
  for (SmallNet small : kSmallNets) {
    small.name += "_on_host";
    small.on_host = true;
    nets.push_back(small);
  }
  return nets;
}

class PassesTest : public ::testing::TestWithParam<SmallNet> {
 protected:
  using Action = std::function<void(Net<float>&)>;
  static constexpr double kTolerance = 1e-4;

  void SetUp() override {
    if (!GetParam().on_host) REQUIRE_DEVICE();
  }

  void TrainTwice(Net<float>& net) {
    for (int pass = 0; pass < 2; ++pass) {
      net.engine().Forward(ctx_);
      net.engine().Backward(ctx_);
    }
  }

  /// Does the same to a net with all its blobs, and to one without passes.
  void CompareKeepingAll(Phase phase, const Action& action) {
    const auto net = Build(GetParam(), phase);
    const auto plain = Build(GetParam(), phase, kAllPasses);
    action(*net);
    action(*plain);
    ExpectSameBlobs(*net, *plain, net->blob_names(), kTolerance);
    ExpectSameParams(*net, *plain, kTolerance);
  }

  void CompareKeeping(std::vector<std::string> kept, Phase phase, const char* disabled,
                      const Action& action, double tolerance = kTolerance) {
    SCOPED_TRACE(fmt::format("{} without [{}]", Phase_Name(phase), disabled));
    const auto net = Build(GetParam(), phase, disabled);
    const auto plain = Build(GetParam(), phase, kAllPasses);
    net->KeepOnly(kept);
    action(*net);
    action(*plain);
    kept.emplace_back("loss");
    ExpectSameBlobs(*net, *plain, kept, tolerance);
    ExpectSameParams(*net, *plain, tolerance);
  }

  Context ctx_ = GetParam().on_host ? FastHostContext() : Context(TestDevice(), DataType::kFloat);
  Action train_ = [this](Net<float>& net) { TrainTwice(net); };
};

TEST_P(PassesTest, FusesWhatItShould) {
  const auto net = Build(GetParam(), TRAIN);
  EXPECT_EQ(GroupsOf(*net, ctx_), GetParam().groups_keeping_all);
  net->KeepOnly({});
  EXPECT_EQ(GroupsOf(*net, ctx_), GetParam().groups_keeping_outputs);
  EXPECT_EQ(GroupsOf(*net, Context::Host(DataType::kFloat)), "");
  net->set_debug_info(true);
  EXPECT_EQ(GroupsOf(*net, ctx_), "");
  EXPECT_EQ(GroupsOf(*Build(GetParam(), TRAIN, "fusion"), ctx_), "");
}

TEST_P(PassesTest, KeepingAllBlobs) {
  for (const Phase phase : {TRAIN, TEST}) CompareKeepingAll(phase, train_);
}

TEST_P(PassesTest, KeepingOutputs) {
  for (const char* disabled : {"", "fusion", "concat", "gradient_sums", "memory"}) {
    for (const Phase phase : {TRAIN, TEST}) CompareKeeping({}, phase, disabled, train_);
  }
}

TEST_P(PassesTest, KeepingAnyOneBlob) {
  const auto net = Build(GetParam(), TRAIN);
  for (const std::string& name : net->blob_names()) {
    SCOPED_TRACE("keeping " + name);
    CompareKeeping({name}, TRAIN, "", train_);
  }
}

TEST_P(PassesTest, InSixteenBits) {
  if (GetParam().on_host) GTEST_SKIP() << "the host computes in fp32";
  ctx_ = Context(TestDevice(), DataType::kFloat, Precision::kBf16);
  // The plain plan rounds after every layer, and a rounding can flip a rectifier.
  for (const Phase phase : {TRAIN, TEST}) CompareKeeping({}, phase, "", train_, 0.1);
}

// Rounding by e flips a share of about e of the rectifiers, which moves gradients by its root.
TEST_P(PassesTest, NarrowGradientsFollowTheUnfusedFp32Plan) {
  if (GetParam().on_host) GTEST_SKIP() << "the host computes in fp32";
  const auto plain = Build(GetParam(), TRAIN, kAllPasses);
  TrainTwice(*plain);
  const Values expected = GradientsOf(*plain);
  for (const Precision precision : {Precision::kBf16, Precision::kFp16, Precision::kTf32}) {
    // CPU devices take seconds to build each program.
    if (precision != Precision::kBf16 && !TestDevice()->info().is_gpu) continue;
    ctx_ = Context(TestDevice(), DataType::kFloat, precision);
    const auto net = Build(GetParam(), TRAIN);
    net->KeepOnly({});
    TrainTwice(*net);
    const double rounding = precision == Precision::kBf16 ? 0x1p-8 : 0x1p-11;
    EXPECT_LT(RelativeDistance(GradientsOf(*net), expected), 3 * std::sqrt(rounding))
        << PrecisionName(precision);
  }
}

TEST_P(PassesTest, InferenceFollowsChangedWeightsAndShapes) {
  ctx_.backward_follows = false;
  CompareKeeping({"y"}, TEST, "", [&](Net<float>& net) {
    net.engine().Forward(ctx_);
    for (const auto& param : net.params()) param->scale_data(1.25F);
    for (Blob<float>* input : net.input_blobs()) {
      Shape shape = input->variable().shape();
      shape[0] = 5;
      input->variable().Reshape(shape);
      FillRandomly(input->variable().data(), 99);
    }
    net.engine().Forward(ctx_);
  });
}

TEST_P(PassesTest, SpansMayCutAnywhere) {
  const int last = Build(GetParam(), TRAIN)->engine().all_layers().last;
  for (int cut = 0; cut < last; ++cut) {
    SCOPED_TRACE(fmt::format("cut after layer {}", cut));
    CompareKeepingAll(TRAIN, [&](Net<float>& net) {
      NetEngine& engine = net.engine();
      engine.Forward(ctx_);
      engine.Backward(ctx_, {cut + 1, last});
      engine.Backward(ctx_, {0, cut});
      engine.Forward(ctx_, {0, cut});
      engine.Forward(ctx_, {cut + 1, last});
      engine.Backward(ctx_);
    });
  }
}

TEST_P(PassesTest, BackwardMayRunInPiecesWithFewBlobsKept) {
  const int last = Build(GetParam(), TRAIN)->engine().all_layers().last;
  for (int cut = 0; cut < last; ++cut) {
    SCOPED_TRACE(fmt::format("cut after layer {}", cut));
    // A group that is cut needs its operands again, which the memory pass would have freed.
    CompareKeeping({}, TRAIN, "memory", [&](Net<float>& net) {
      net.engine().Forward(ctx_);
      net.engine().Backward(ctx_, {cut + 1, last});
      net.engine().Backward(ctx_, {0, cut});
    });
  }
}

INSTANTIATE_TEST_SUITE_P(Nets, PassesTest, ::testing::ValuesIn(SmallNetsInBothModes()),
                         ::testing::PrintToStringParamName());

/// The steps that launch a kernel during `action`.
std::set<std::string> StepsThatLaunch(const std::function<void()>& action) {
  TestDevice()->BeginTrace();
  action();
  std::set<std::string> scopes;
  for (const TracedLaunch& launch : TestDevice()->EndTrace()) scopes.insert(launch.scope);
  return scopes;
}

TEST(PlanTest, SteadyInferenceLaunchesOnlyForLinearLayers) {
  REQUIRE_DEVICE();
  Context ctx(TestDevice(), DataType::kFloat);
  const auto net = Build(kSmallNets[0], TEST);
  net->KeepOnly({});
  net->engine().Forward(ctx);
  TestDevice()->BeginTrace();
  net->engine().Forward(ctx);
  std::vector<std::string> scopes;
  for (const TracedLaunch& launch : TestDevice()->EndTrace()) {
    if (launch.scope == "score") break;
    scopes.push_back(launch.scope);
  }
  // The input stays on the device in the format that the first pass gave it.
  EXPECT_EQ(scopes, (std::vector<std::string>{"stem", "a", "skip", "b"}));
}

TEST(PlanTest, ChainedGradientsLeaveSplitsNothingToSum) {
  REQUIRE_DEVICE();
  Context ctx(TestDevice(), DataType::kFloat);
  const std::pair<std::string, std::string> kSplits[] = {
      {"residual", "block_block_relu_0_split"},
      {"bottleneck", "stem_stem_0_split"},
      {"inception_with_pooling", "stem_stem_0_split"}};
  for (const auto& entry : kSplits) {
    const SmallNet& small = *std::ranges::find(kSmallNets, entry.first, &SmallNet::name);
    for (const bool is_chained : {true, false}) {
      const auto net = Build(small, TRAIN, is_chained ? "" : "gradient_sums");
      net->KeepOnly({});
      net->engine().Forward(ctx);
      const std::set<std::string> steps = StepsThatLaunch([&] { net->engine().Backward(ctx); });
      EXPECT_NE(steps.contains(entry.second), is_chained) << small.name;
    }
  }
}

TEST(PlanTest, ConcatOfConvolutionsLaunchesNothing) {
  REQUIRE_DEVICE();
  Context ctx(TestDevice(), DataType::kFloat);
  const SmallNet fire = {.layers = Conv("a", "x") + Relu("a", "a") + Conv("b", "x") +
                                   LayerText("y", "Concat", "a b", "y")};
  for (const bool is_direct : {true, false}) {
    const auto net = Build(fire, TRAIN, is_direct ? "" : "concat");
    net->KeepOnly({});
    EXPECT_NE(StepsThatLaunch([&] { net->engine().Forward(ctx); }).contains("y"), is_direct);
    // The inner product leaves its gradient row-major; the first group to read it converts it.
    EXPECT_NE(StepsThatLaunch([&] { net->engine().Backward(ctx); }).contains("y"), is_direct);
  }
}

TEST(PlanTest, ShapesMayChangeDuringAPass) {
  REQUIRE_DEVICE();
  const std::string text = InputText("x", {3, 8, 5, 3}) + InputText("chosen", {3}) +
                           LayerText("some", "Filter", "x chosen", "some") + Conv("a", "some") +
                           Relu("a", "a") + ConvNorm("b", "some") +
                           LayerText("y", "Concat", "a b", "y", "loss_weight: 1");
  const auto net = MakeNet(text);
  const auto plain = MakeNet(text);
  net->KeepOnly({});
  Context ctx(TestDevice(), DataType::kFloat);
  Context host = Context::Host(DataType::kFloat);
  for (const int images : {1, 3, 2}) {
    for (const auto& [subject, where] : {std::pair{net.get(), &ctx}, {plain.get(), &host}}) {
      float* chosen = subject->blob_by_name("chosen")->mutable_cpu_data();
      for (int i = 0; i < 3; ++i) chosen[i] = i < images ? 1 : 0;
      subject->engine().Forward(*where);
      subject->engine().Backward(*where);
    }
    EXPECT_EQ(BlobOf(*net, "y").shape()[0], images);
    ExpectSameBlobs(*net, *plain, {"y"}, 1e-4);
    ExpectSameParams(*net, *plain, 1e-4);
  }
}

TEST(PlanTest, BackwardFreesEveryInnerBlob) {
  REQUIRE_DEVICE();
  Context ctx(TestDevice(), DataType::kFloat);
  const auto net = Build(kSmallNets[0], TRAIN);
  net->KeepOnly({});
  net->engine().Forward(ctx);
  EXPECT_TRUE(BlobOf(*net, "skip").data().is_discarded());
  EXPECT_FALSE(BlobOf(*net, "block").data().is_discarded());
  net->engine().Backward(ctx);
  for (const std::string& name : net->blob_names()) {
    const bool is_kept = name == "x" || name == "target" || name == "loss";
    EXPECT_NE(BlobOf(*net, name).data().is_discarded(), is_kept) << name;
    EXPECT_NE(BlobOf(*net, name).diff().is_discarded(), is_kept) << name;
  }
}

TEST(PlanTest, UnknownPassIsAnError) {
  EXPECT_ERROR(Build(kSmallNets[0], TRAIN, "memory,fuson"), "\"fuson\", which is not a pass");
  unsetenv("CAFFE_DISABLE_PASSES");
}

}  // namespace
}  // namespace caffe::testing
