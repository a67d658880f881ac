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
#include <utility>
#include <vector>

#include "net/small_nets.hpp"
#include "support/devices.hpp"
#include "support/fast_host.hpp"
#include "support/nets.hpp"

namespace caffe::testing {
namespace {

constexpr const char* kAllPasses = "fusion,concat,gradient_sums,memory,replay";

/// The kinds of the steps between the inputs and the layer "score", as SmallNet spells them.
std::string StepKindsOf(Net<float>& net, Context ctx) {
  const int score = net.impl().graph().layer_index.at("score");
  std::string kinds;
  net.impl().set_step_hook([&](const graph::StepReport& step, bool is_done) {
    if (is_done || step.layers.front() == 0 || step.layers.front() >= score) return;
    const bool is_product =
        step.op.find("product") != std::string::npos || step.op == "weight gradient";
    const bool is_map = step.op.starts_with("map") || step.op == "sums" || step.op == "moments";
    kinds += is_product ? 'p' : step.op == "map of channels" ? 'c' : is_map ? 'm' : '?';
  });
  net.impl().Forward(ctx);
  if (ctx.backward_follows) {
    kinds += ' ';
    net.impl().Backward(ctx);
  }
  net.impl().set_step_hook(nullptr);
  return kinds;
}

/// All gradients as one list, since that of a bias before a BatchNorm is only rounding error.
Values GradientsOf(const Net<float>& net) {
  Values all;
  for (const Variable* param : net.impl().graph().params.learnable) {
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

/// Each gradient is held to its own size. But that of a bias before a normalisation is only
/// rounding error, and is held to the size of its layer's first.
void ExpectSameGradients(const Net<float>& net, const Net<float>& plain, double tolerance) {
  const auto largest = [](const Values& values) {
    return std::abs(std::ranges::max(values, {}, [](double value) { return std::abs(value); }));
  };
  for (size_t layer = 0; layer < net.layers().size(); ++layer) {
    const auto& params = plain.layers()[layer]->blobs();
    for (size_t i = 0; i < params.size(); ++i) {
      Values found = ValuesOf(net.layers()[layer]->blobs()[i]->variable().diff());
      Values expected = ValuesOf(params[i]->variable().diff());
      const double first = largest(ValuesOf(params[0]->variable().diff()));
      if (largest(expected) < std::max(tolerance, 1e-3) * first) {
        found.push_back(first);
        expected.push_back(first);
      }
      EXPECT_TRUE(AllClose(found, expected, tolerance)) << net.layer_names()[layer] << " " << i;
    }
  }
}

void ExpectSameParams(const Net<float>& net, const Net<float>& plain, double tolerance) {
  constexpr double kRoughTolerance = 0.01;
  if (tolerance < kRoughTolerance) {
    ExpectSameGradients(net, plain, tolerance);
  } else {
    EXPECT_TRUE(AllClose(GradientsOf(net), GradientsOf(plain), tolerance));
  }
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
  static constexpr const char* kTooSlow = "too many programs for a CPU's driver";

  void SetUp() override {
    if (!GetParam().on_host) REQUIRE_DEVICE();
  }

  /// The passes know no back end, and a CPU's driver takes a second to build each formula. So what
  /// tries many plans runs on a device only if that is a GPU.
  static bool IsTooSlow() { return !GetParam().on_host && !TestDevice()->info().is_gpu; }

  void TrainTwice(Net<float>& net) {
    for (int pass = 0; pass < 2; ++pass) {
      net.impl().Forward(ctx_);
      net.impl().Backward(ctx_);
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
  if (!GetParam().on_host) GTEST_SKIP() << "a device has the same steps as the host";
  const auto steps = [this](Phase phase, const char* disabled) {
    const auto net = Build(GetParam(), phase, disabled);
    net->KeepOnly({});
    ctx_.backward_follows = phase == TRAIN;
    return StepKindsOf(*net, ctx_);
  };
  EXPECT_EQ(steps(TRAIN, ""), GetParam().training_steps);
  EXPECT_EQ(steps(TEST, ""), GetParam().inference_steps);
  EXPECT_GT(steps(TRAIN, "fusion").size(), GetParam().training_steps.size());
}

TEST_P(PassesTest, FollowsTheReference) {
  for (const Phase phase : {TRAIN, TEST}) {
    const auto net = Build(GetParam(), phase);
    const auto reference = Build(GetParam(), phase);
    net->KeepOnly({});
    TrainTwice(*net);
    const Context tested = std::exchange(ctx_, Context::Host(DataType::kFloat));
    TrainTwice(*reference);
    ctx_ = tested;
    ExpectSameBlobs(*net, *reference, {"loss"}, kTolerance);
    ExpectSameParams(*net, *reference, kTolerance);
    if (IsTooSlow()) break;
  }
}

TEST_P(PassesTest, KeepingAllBlobs) {
  if (IsTooSlow()) GTEST_SKIP() << kTooSlow;
  for (const Phase phase : {TRAIN, TEST}) CompareKeepingAll(phase, train_);
}

TEST_P(PassesTest, KeepingOutputs) {
  if (IsTooSlow()) GTEST_SKIP() << kTooSlow;
  for (const char* disabled :
       {"", "fusion", "concat", "gradient_sums", "memory", "replay", "side_queue"}) {
    for (const Phase phase : {TRAIN, TEST}) CompareKeeping({}, phase, disabled, train_);
  }
}

TEST_P(PassesTest, KeepingAnyOneBlob) {
  if (IsTooSlow()) GTEST_SKIP() << kTooSlow;
  const auto net = Build(GetParam(), TRAIN);
  for (const std::string& name : net->blob_names()) {
    SCOPED_TRACE("keeping " + name);
    CompareKeeping({name}, TRAIN, "", train_);
  }
}

TEST_P(PassesTest, InSixteenBits) {
  if (GetParam().on_host) GTEST_SKIP() << "the host computes in fp32";
  if (IsTooSlow()) GTEST_SKIP() << kTooSlow;
  constexpr double kFlippedRectifier = 0.1;
  for (const Phase phase : {TRAIN, TEST}) {
    const auto net = Build(GetParam(), phase);
    const auto exact = Build(GetParam(), phase, kAllPasses);
    net->KeepOnly({});
    ctx_ = Context(TestDevice(), DataType::kFloat, Precision::kBf16);
    TrainTwice(*net);
    ctx_ = FastHostContext();
    TrainTwice(*exact);
    ExpectSameBlobs(*net, *exact, {"loss"}, kFlippedRectifier);
    ExpectSameParams(*net, *exact, kFlippedRectifier);
  }
}

// Rounding by e flips a share of about e of the rectifiers, which moves gradients by its root.
TEST_P(PassesTest, NarrowGradientsFollowTheUnfusedFp32Plan) {
  if (GetParam().on_host) GTEST_SKIP() << "the host computes in fp32";
  const auto plain = Build(GetParam(), TRAIN, kAllPasses);
  ctx_ = FastHostContext();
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
    net.impl().Forward(ctx_);
    for (const auto& param : net.params()) param->scale_data(1.25F);
    for (Blob<float>* input : net.input_blobs()) {
      Shape shape = input->variable().shape();
      shape[0] = 5;
      input->variable().Reshape(shape);
      FillRandomly(input->variable().data(), 99);
    }
    net.impl().Forward(ctx_);
  });
}

TEST_P(PassesTest, SpansMayCutAnywhere) {
  if (IsTooSlow()) GTEST_SKIP() << kTooSlow;
  const int last = Build(GetParam(), TRAIN)->impl().all_layers().last;
  for (int cut = 0; cut < last; ++cut) {
    SCOPED_TRACE(fmt::format("cut after layer {}", cut));
    CompareKeepingAll(TRAIN, [&](Net<float>& net) {
      NetImpl& impl = net.impl();
      impl.Forward(ctx_);
      impl.Backward(ctx_, {cut + 1, last});
      impl.Backward(ctx_, {0, cut});
      impl.Forward(ctx_, {0, cut});
      impl.Forward(ctx_, {cut + 1, last});
      impl.Backward(ctx_);
    });
  }
}

TEST_P(PassesTest, BackwardMayRunInPiecesWithFewBlobsKept) {
  if (IsTooSlow()) GTEST_SKIP() << kTooSlow;
  const int last = Build(GetParam(), TRAIN)->impl().all_layers().last;
  for (int cut = 0; cut < last; ++cut) {
    SCOPED_TRACE(fmt::format("cut after layer {}", cut));
    CompareKeeping({}, TRAIN, "", [&](Net<float>& net) {
      net.impl().Forward(ctx_);
      net.impl().Backward(ctx_, {cut + 1, last});
      net.impl().Backward(ctx_, {0, cut});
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
  net->impl().Forward(ctx);
  TestDevice()->BeginTrace();
  net->impl().Forward(ctx);
  std::vector<std::string> scopes;
  for (const TracedLaunch& launch : TestDevice()->EndTrace()) {
    if (launch.scope == "score") break;
    scopes.push_back(launch.scope);
  }
  // The input stays on the device in the format that the first pass gave it.
  EXPECT_EQ(scopes, (std::vector<std::string>{"stem", "a", "skip", "b"}));
}

TEST(PlanTest, AProductAddsTheGradientOfAnotherReader) {
  const SmallNet fork = {.layers = Conv("stem", "x") + Conv("a", "stem") + Conv("b", "stem") +
                                   LayerText("y", "Eltwise", "a b", "y")};
  for (const bool is_chained : {true, false}) {
    const auto net = Build(fork, TRAIN, is_chained ? "" : "gradient_sums");
    net->KeepOnly({});
    EXPECT_EQ(StepKindsOf(*net, FastHostContext()), is_chained ? "ppp ppppp" : "ppp ppppmp");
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
    EXPECT_NE(StepsThatLaunch([&] { net->impl().Forward(ctx); }).contains("y"), is_direct);
  }
}

TEST(PlanTest, ShapesMayChangeDuringAPass) {
  REQUIRE_DEVICE();
  const std::string text = InputText("x", {3, 8, 5, 3}) + InputText("chosen", {3}) +
                           LayerText("some", "Filter", "x chosen", "some") + Conv("a", "some") +
                           Relu("a", "a") + ConvNorm("b", "some") +
                           LayerText("both", "Concat", "a b", "both") +
                           LayerText("y", "TanH", "both", "y", "loss_weight: 1");
  const auto net = MakeNet(text);
  const auto plain = MakeNet(text);
  net->KeepOnly({});
  Context ctx(TestDevice(), DataType::kFloat);
  Context host = Context::Host(DataType::kFloat);
  for (const int images : {1, 3, 2}) {
    for (const auto& [subject, where] : {std::pair{net.get(), &ctx}, {plain.get(), &host}}) {
      float* chosen = subject->blob_by_name("chosen")->mutable_cpu_data();
      for (int i = 0; i < 3; ++i) chosen[i] = i < images ? 1 : 0;
      subject->impl().Forward(*where);
      subject->impl().Backward(*where);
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
  net->impl().Forward(ctx);
  EXPECT_TRUE(BlobOf(*net, "skip").data().is_discarded());
  net->impl().Backward(ctx);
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
