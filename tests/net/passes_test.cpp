// Every plan must give what the plain plan gives, in every blob that is kept.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "support/devices.hpp"
#include "support/fast_host.hpp"
#include "support/nets.hpp"

namespace caffe::testing {
namespace {

constexpr const char* kAllPasses = "fusion,concat,gradient_sums,memory";

std::string Conv(const std::string& name, const std::string& bottom, bool bias = false,
                 const std::string& settings = "") {
  return LayerText(
      name, "Convolution", bottom, name,
      fmt::format("{} convolution_param {{ num_output: 8 kernel_size: 1 bias_term: {} }}", settings,
                  bias));
}
std::string Norm(const std::string& bottom, const std::string& top) {
  return LayerText(top + "_bn", "BatchNorm", bottom, top);
}
std::string Affine(const std::string& bottom, const std::string& top) {
  return LayerText(top + "_scale", "Scale", bottom, top, "scale_param { bias_term: true }");
}
std::string Bn(const std::string& blob, const std::string& fields) {
  return LayerText(blob + "_bn", "BN", blob, blob, "bn_param { " + fields + " }");
}
std::string Relu(const std::string& bottom, const std::string& top) {
  return LayerText(top + "_relu", "ReLU", bottom, top);
}
std::string MaxPool(const std::string& bottom, const std::string& top) {
  return LayerText(top, "Pooling", bottom, top, "pooling_param { kernel_size: 2 }");
}
std::string ConvNorm(const std::string& name, const std::string& bottom, bool bias = false) {
  return Conv(name, bottom, bias) + Norm(name, name) + Affine(name, name);
}
std::string SumRelu(const std::string& name, const std::string& bottoms) {
  return LayerText(name, "Eltwise", bottoms, name) + Relu(name, name);
}
std::string DenseBlock(const std::string& name, const std::string& bottom) {
  return Norm(bottom, name + "n") + Affine(name + "n", name + "n") + Relu(name + "n", name + "n") +
         Conv(name + "c", name + "n") + LayerText(name, "Concat", bottom + " " + name + "c", name);
}

/// A net from the images "x" to the blob "y".
struct SmallNet {
  std::string name;
  std::string layers;
  /// The fused steps of a training pass, with all blobs kept and with only the outputs.
  std::string groups_keeping_all;
  std::string groups_keeping_outputs;
  bool on_host = false;
};

void PrintTo(const SmallNet& net, std::ostream* out) { *out << net.name; }

const SmallNet kSmallNets[] = {
    {"residual",
     ConvNorm("stem", "x", true) + Relu("stem", "stem") + ConvNorm("a", "stem") +
         SumRelu("block", "stem a") + ConvNorm("skip", "block") + ConvNorm("b", "block") +
         SumRelu("y", "b skip"),
     "stem:4 a:3 block:2 skip:3 b:3 y:2", "stem:4 a:5 skip:3 b:5"},
    {"bottleneck",
     Conv("stem", "x") + ConvNorm("a", "stem") + Relu("a", "a") + ConvNorm("b", "a") +
         LayerText("y", "Eltwise", "stem b", "y"),
     "a:4 b:3", "a:4 b:4"},
    {"inception",
     Conv("stem", "x", true) + Relu("stem", "stem") + Conv("a", "stem", true) + Relu("a", "a") +
         Conv("b", "stem", true) + Conv("c", "stem", true) + Relu("c", "c") +
         LayerText("y", "Concat", "a b c", "y"),
     "stem:2 a:2 c:2", "stem:2 a:2 c:2"},
    {"inception_with_pooling",
     Conv("stem", "x") + Conv("a", "stem") + Relu("a", "a") + Conv("b", "stem") + Conv("c", "b") +
         LayerText("pool", "Pooling", "stem", "pool", "pooling_param { kernel_size: 3 pad: 1 }") +
         Conv("d", "pool") + LayerText("y", "Concat", "a c d", "y"),
     "a:2", "a:2"},
    {"normalized_inception",
     ConvNorm("a", "x") + Relu("a", "a") + Conv("b", "x") + LayerText("c", "AbsVal", "b", "c") +
         ConvNorm("d", "x", true) + LayerText("y", "Concat", "d c a", "y") +
         LayerText("squash", "TanH", "y", "y"),
     "a:4 d:3", "a:4 d:3"},
    {"dense", Conv("stem", "x") + DenseBlock("a", "stem") + DenseBlock("y", "a"),
     "an_scale:2 yn_scale:2", "an_bn:3 yn_bn:3"},
    {"separate_tops",
     Conv("a", "x") + Norm("a", "b") + Affine("b", "c") + Relu("c", "d") + Conv("e", "d", true) +
         LayerText("f", "Eltwise", "e d", "f") + Relu("f", "y"),
     "", "a:4 e:3"},
    {"in_place_without_a_map",
     Conv("a", "x") + LayerText("y", "AbsVal", "a", "y") + Norm("y", "y") + Affine("y", "y") +
         Relu("y", "y"),
     "y_bn:3", "y_bn:3"},
    {"interleaved_branches",
     Conv("a", "x") + Conv("b", "x") + Norm("a", "a") + Norm("b", "b") + Relu("a", "a") +
         SumRelu("y", "a b"),
     "b:2 a:3 y:2", "a:3 b:4"},
    {"frozen_start",
     Conv("a", "x", false, "param { lr_mult: 0 }") + Affine("a", "a") + Relu("a", "a") +
         Conv("y", "a", true, "param { lr_mult: 0 }") + Relu("y", "y"),
     "y:2", "y:2"},
    {"pooled",
     Conv("a", "x", true) + Relu("a", "a") + MaxPool("a", "b") + ConvNorm("c", "b") +
         Relu("c", "c") + MaxPool("c", "y"),
     "a:2 c:4", "a:3 c:4"},
    {"mobile",
     LayerText("a", "DepthwiseConvolution", "x", "a", "convolution_param { kernel_size: 1 }") +
         Norm("a", "a") + Affine("a", "a") + LayerText("cap", "ReLU6", "a", "a") +
         LayerText("y", "ShuffleChannel", "a", "y", "shuffle_channel_param { group: 2 }"),
     "a:4", "a:4"},
    {"both_kinds_of_bn",
     Conv("a", "x", true) + Bn("a", "momentum: 0.5") + Relu("a", "a") + Conv("b", "a") +
         Bn("b", "bn_mode: LEARN") + Affine("b", "b") + Conv("c", "b") + Bn("c", "frozen: true") +
         LayerText("d", "Eltwise", "a c", "d") + Conv("y", "d") + Bn("y", "bn_mode: INFERENCE"),
     "a:3 b:2 c:2 y:2", "a:3 b:2 c:3 y:2"},
    {"through_aliases",
     Conv("a", "x", true) + Relu("a", "a") + LayerText("flat", "Flatten", "a", "flat") +
         DenseText("b", "flat") + DenseText("c", "a") + SumRelu("y", "b c"),
     "a:2 y:2", "a:2 c:3"},
};

std::unique_ptr<Net<float>> Build(const SmallNet& small, Phase phase, const char* disabled = "") {
  setenv("CAFFE_DISABLE_PASSES", disabled, 1);
  auto net = MakeNet(InputText("x", {3, 8, 5, 3}) + small.layers + DenseText("score", "y") +
                         InputText("target", {3, 4}) +
                         LayerText("loss", "EuclideanLoss", "score target", "loss"),
                     phase);
  unsetenv("CAFFE_DISABLE_PASSES");
  return net;
}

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
