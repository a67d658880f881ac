#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "support/nets.hpp"

namespace caffe::testing {
namespace {

using Names = std::vector<std::string>;

const std::string kRowsInput = InputText("x", {3, 4});
const std::string kFrozenSpecs = "param { lr_mult: 0 } param { lr_mult: 0 }";

Names LayersThatNeedBackward(const Net<float>& net) {
  Names names;
  for (size_t i = 0; i < net.layers().size(); ++i) {
    if (net.layer_need_backward()[i]) names.push_back(net.layer_names()[i]);
  }
  return names;
}

TEST(NetGraphTest, SplitsAreNamedAfterTheLastWriter) {
  const auto net =
      MakeNet(kRowsInput + DenseText("fc", "x") + LayerText("act", "ReLU", "fc", "fc") +
              DenseText("b", "fc") + DenseText("a", "fc"));
  EXPECT_EQ(net->layer_names(), (Names{"x", "fc", "act", "fc_act_0_split", "b", "a"}));
  EXPECT_EQ(net->blob_names(),
            (Names{"x", "fc", "fc_act_0_split_0", "fc_act_0_split_1", "b", "a"}));
  EXPECT_EQ(net->input_blob_indices(), std::vector{0});
  EXPECT_EQ(net->output_blob_indices(), (std::vector{5, 4}));
}

TEST(NetGraphTest, LossWeightIsTheFirstUseOfATop) {
  const auto net =
      MakeNet(kRowsInput + DenseText("fc", "x", "loss_weight: 2") + DenseText("next", "fc"));
  EXPECT_EQ(net->blob_names(), (Names{"x", "fc", "fc_fc_0_split_0", "fc_fc_0_split_1", "next"}));
  EXPECT_EQ(net->blob_loss_weights(), (std::vector<float>{0, 0, 2, 0, 0}));
}

TEST(NetGraphTest, LossWithoutATopGetsOne) {
  const auto net =
      MakeNet(kRowsInput + DenseText("fc", "x") + LayerText("loss", "EuclideanLoss", "fc x", ""));
  EXPECT_EQ(net->blob_names().back(), "(automatic)");
  EXPECT_EQ(net->blob_loss_weights().back(), 1);
  EXPECT_EQ(net->num_outputs(), 0);
}

TEST(NetGraphTest, RulesChooseLayers) {
  const struct {
    std::string rules;
    bool is_included;
  } kCases[] = {{"include { phase: TRAIN }", true},
                {"include { phase: TEST }", false},
                {"include { phase: TEST } include { min_level: 2 max_level: 2 }", true},
                {"include { max_level: 1 }", false},
                {"include { stage: 'a' stage: 'b' }", false},
                {"include { stage: 'a' not_stage: 'b' }", true},
                {"exclude { not_stage: 'a' }", true},
                {"exclude { }", false}};
  for (const auto& [rules, is_included] : kCases) {
    const auto net =
        MakeNet("state { level: 2 stage: 'a' }" + kRowsInput + DenseText("fc", "x", rules));
    EXPECT_EQ(net->has_layer("fc"), is_included) << rules;
  }
}

TEST(NetGraphTest, BackwardReachesFromLossesToParametersThatLearn) {
  const struct {
    std::string head, first, second;
    Names expected;
  } kCases[] = {{"", "", "loss_weight: 1", {"a", "b"}},
                {"", "", "", {}},
                {"", kFrozenSpecs, "loss_weight: 1", {"b"}},
                {"", "", kFrozenSpecs + "loss_weight: 1", {"a", "b"}},
                {"", "", "propagate_down: false loss_weight: 1", {"b"}},
                {"force_backward: true ", kFrozenSpecs, "propagate_down: false", {"x", "a", "b"}}};
  for (const auto& [head, first, second, expected] : kCases) {
    const auto net =
        MakeNet(head + kRowsInput + DenseText("a", "x", first) + DenseText("b", "a", second));
    EXPECT_EQ(LayersThatNeedBackward(*net), expected) << head << first << " / " << second;
  }
}

TEST(NetGraphTest, NamedParametersAreShared) {
  const auto net = MakeNet(kRowsInput + DenseText("a", "x", "param { name: 'w' }") +
                           DenseText("b", "a", "param { name: 'w' lr_mult: 3 }"));
  EXPECT_EQ(net->param_owners(), (std::vector{-1, -1, 0, -1}));
  EXPECT_EQ(net->param_display_names(), (Names{"w", "1", "w", "1"}));
  EXPECT_EQ(net->params_lr(), (std::vector<float>{3, 1, 1}));
  EXPECT_EQ(net->params()[0]->cpu_data(), net->params()[2]->cpu_data());
  EXPECT_EQ(net->params()[0]->cpu_diff(), net->params()[2]->cpu_diff());
}

TEST(NetGraphTest, RunningStatisticsDoNotLearn) {
  const auto net = MakeNet(kRowsInput + LayerText("bn", "BatchNorm", "x", "y"));
  EXPECT_EQ(net->params_lr(), std::vector<float>(3, 0));
  EXPECT_EQ(net->params_weight_decay(), std::vector<float>(3, 0));
}

TEST(NetGraphTest, MistakesNameTheFileAndTheLayer) {
  const std::string first = DenseText("hidden", "x", "param { name: 'w' lr_mult: 1 }");
  const struct {
    std::string layer, message;
  } kCases[] = {
      {DenseText("bad", "hiden"), "Did you mean \"hidden\"?"},
      {DenseText("bad", "hidden", "top: 'x'"), "top \"x\" exists already"},
      {DenseText("bad", "hidden", "include { } exclude { }"), "both include and exclude"},
      {DenseText("bad", "hidden", "propagate_down: [true, false]"), "2 propagate_down values"},
      {DenseText("bad", "hidden", "param { } param { } param { }"), "3 param entries"},
      {DenseText("bad", "hidden", "param { } param { name: 'w' }"), "is 4 here, but 4x4"},
      {DenseText("bad", "hidden", "param { name: 'w' lr_mult: 2 }"), "lr_mult: 2 here, but 1"}};
  for (const auto& mistake : kCases) {
    const std::string error = ErrorOf([&] { MakeNet(kRowsInput + first + mistake.layer); });
    EXPECT_TRUE(error.starts_with("test.prototxt: layer \"bad\" (InnerProduct): ")) << error;
    EXPECT_PRED_FORMAT2(::testing::IsSubstring, mistake.message, error);
  }
}

}  // namespace
}  // namespace caffe::testing
