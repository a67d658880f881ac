#include <cmath>

#include "caffe/verify/cases.hpp"
#include "support/devices.hpp"
#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

std::string RandomRecurrence(int hidden) {
  return "recurrent_param { num_output: " + std::to_string(hidden) +
         R"( weight_filler { type: "gaussian" std: 0.4 } bias_filler { type: "gaussian" } })";
}

/// Every weight is 1 and every bias 0, so that all of a unit's gates get the same sum.
const std::string kUnitWeights = "recurrent_param { num_output: 1 weight_filler { value: 1 } }";
const std::string kExposedUnitWeights =
    "recurrent_param { num_output: 1 expose_hidden: true weight_filler { value: 1 } }";

/// Three steps of one stream. A new sequence starts at the third.
const std::vector<BottomCase> kThreeSteps = {
    {.shape = {3, 1, 1}, .values = {1, -2, 1}},
    {.shape = {3, 1}, .values = {0, 1, 0}, .gradient = false}};
const BottomCase kMixedCont = {
    .shape = {4, 2}, .values = {0, 0, 1, 1, 0, 0.5, 1, 1}, .gradient = false};
const BottomCase kOneInput = {.shape = {1, 1, 1}, .values = {1}};
const BottomCase kOneCont = {.shape = {1, 1}, .values = {1}, .gradient = false};

BottomCase InitialState(double value) {
  return {.shape = {1, 1, 1}, .values = {value}, .gradient = false};
}

double Logistic(double z) { return 1 / (1 + std::exp(-z)); }
double NextCell(double z, double c) { return Logistic(z) * (c + std::tanh(z)); }
double NextHidden(double z, double c) { return Logistic(z) * std::tanh(NextCell(z, c)); }

/// The cases that do not depend on the cell, after `own`.
std::vector<LayerCase> WithRecurrenceCases(std::vector<LayerCase> own) {
  const LayerCase shared[] = {
      {.name = "mixed_cont",
       .settings = RandomRecurrence(3),
       .bottoms = {{.shape = {4, 2, 5}}, kMixedCont}},
      {.name = "static_input",
       .settings = RandomRecurrence(3),
       .bottoms = {{.shape = {4, 2, 2, 2}}, kMixedCont, {.shape = {2, 3}}}},
      {.name = "wide",
       .settings = RandomRecurrence(67),
       .bottoms = {{.shape = {4, 2, 45}}, kMixedCont},
       .finite_differences = false},
      {.name = "no_steps",
       .settings = RandomRecurrence(3),
       .bottoms = {{.shape = {0, 2, 5}}, {.shape = {0, 2}, .gradient = false}, {.shape = {2, 3}}}},
      {.name = "no_streams",
       .settings = RandomRecurrence(3),
       .bottoms = {{.shape = {4, 0, 5}}, {.shape = {4, 0}, .gradient = false}, {.shape = {0, 3}}}},
      {.name = "wrong_cont",
       .settings = kUnitWeights,
       .bottoms = {{.shape = {4, 3, 5}}, kMixedCont},
       .error = "must be 4x3"},
      {.name = "wrong_static_input",
       .settings = kUnitWeights,
       .bottoms = {{.shape = {4, 2, 5}}, kMixedCont, {.shape = {3, 3}}},
       .error = "each of 2 streams"},
      {.name = "no_size", .bottoms = kThreeSteps, .error = "num_output is 0"},
  };
  own.insert(own.end(), std::begin(shared), std::end(shared));
  return own;
}

const std::vector<LayerCase> kRnnCases = WithRecurrenceCases({
    {.name = "three_steps",
     .settings = kUnitWeights,
     .bottoms = kThreeSteps,
     .expected = {{std::tanh(std::tanh(1)), std::tanh(std::tanh(std::tanh(1) - 2)),
                   std::tanh(std::tanh(1))}}},
    {.name = "exposed_state",
     .settings = kExposedUnitWeights,
     .bottoms = {kOneInput, kOneCont, InitialState(-0.5)},
     .tops = 2,
     .expected = {{std::tanh(std::tanh(0.5))}, {std::tanh(0.5)}},
     .finite_differences = false},
    {.name = "wrong_state",
     .settings = kExposedUnitWeights,
     .bottoms = {kOneInput, kOneCont, {.shape = {1, 1, 2}}},
     .tops = 2,
     .error = "must be 1x1x1"},
});
LAYER_TESTS(RNN, kRnnCases);

const std::vector<LayerCase> kLstmCases = WithRecurrenceCases({
    {.name = "three_steps",
     .settings = kUnitWeights,
     .bottoms = kThreeSteps,
     .expected = {{NextHidden(1, 0), NextHidden(NextHidden(1, 0) - 2, NextCell(1, 0)),
                   NextHidden(1, 0)}}},
    {.name = "exposed_states",
     .settings = kExposedUnitWeights,
     .bottoms = {kOneInput, kOneCont, InitialState(-0.5), InitialState(2)},
     .tops = 3,
     .expected = {{NextHidden(0.5, 2)}, {NextHidden(0.5, 2)}, {NextCell(0.5, 2)}},
     .finite_differences = false},
});
LAYER_TESTS(LSTM, kLstmCases);

// Not a case of the table, whose tf32 run allows for no rounded operand, as each h here is.
TEST(RecurrentLayerTest, RunsInSixteenBits) {
  REQUIRE_DEVICE();
  const verify::NetCase net{"4x2x5 4x2=0,0,1,1,0,0.5,1,1 2x3",
                            {{"LSTM", "recurrent_param { num_output: 3 }"}}};
  const verify::Finding finding =
      verify::CompareNetWithHost([&](const Context& ctx) { return verify::MakeCaseNet(net, ctx); },
                                 {TestDevice(), DataType::kFloat, Precision::kBf16});
  EXPECT_EQ(finding.failure + finding.omission, "");
  EXPECT_GT(finding.error, 1e-4);
}

const double kUnitCell = Logistic(2) * 3 + Logistic(1) * std::tanh(0.5);

const LayerCase kLstmUnitCases[] = {
    {.name = "gate_order",
     .bottoms = {{.shape = {1, 1, 1}, .values = {3}},
                 {.shape = {1, 1, 4}, .values = {1, 2, -1, 0.5}},
                 kOneCont},
     .tops = 2,
     .expected = {{kUnitCell}, {Logistic(-1) * std::tanh(kUnitCell)}}},
    {.name = "streams",
     .bottoms = {{.shape = {1, 3, 5}},
                 {.shape = {1, 3, 20}},
                 {.shape = {1, 3}, .values = {1, 0, 0.5}, .gradient = false}},
     .tops = 2},
    {.name = "wrong_gates",
     .bottoms = {kOneInput, {.shape = {1, 1, 3}}, kOneCont},
     .tops = 2,
     .error = "1xNx4H"},
};
LAYER_TESTS(LSTMUnit, kLstmUnitCases);

}  // namespace
}  // namespace caffe::testing
