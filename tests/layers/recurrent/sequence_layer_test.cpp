// tests/python/test_sequences.py compares the values with ONNX Runtime's.
#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

std::string SequenceSettings(const std::string& more, int hidden = 3) {
  return "recurrent_param { num_output: " + std::to_string(hidden) + " " + more +
         R"( weight_filler { type: "gaussian" std: 0.5 } bias_filler { type: "gaussian" } })";
}

const std::string kBothWays = "direction: BIDIRECTIONAL sequence_lengths: true ";
const BottomCase kSequences{.shape = {4, 3, 5}};
const BottomCase kSequenceLengths{.shape = {3}, .values = {4, 0, 2}, .gradient = false};
const BottomCase kStatesOfBothWays{.shape = {2, 3, 3}};
const std::vector<BottomCase> kWithOneState = {kSequences, kSequenceLengths, kStatesOfBothWays};

const LayerCase kGruCases[] = {
    {.name = "resets_first",
     .settings = SequenceSettings(kBothWays),
     .bottoms = kWithOneState,
     .tops = 2},
    {.name = "resets_first_clipped",
     .settings = SequenceSettings("clip: 0.8"),
     .bottoms = {kSequences}},
    {.name = "linear",
     .settings = SequenceSettings(kBothWays + "linear_before_reset: true"),
     .bottoms = kWithOneState,
     .tops = 2},
    {.name = "linear_clipped",
     .settings = SequenceSettings("linear_before_reset: true clip: 0.8"),
     .bottoms = {kSequences, {.shape = {1, 3, 3}}}},
    {.name = "linear_wide",
     .settings = SequenceSettings("linear_before_reset: true direction: REVERSE", 37),
     .bottoms = {{.shape = {3, 19, 5}}},
     .finite_differences = false},
    {.name = "no_steps",
     .settings = SequenceSettings(""),
     .bottoms = {{.shape = {0, 3, 5}}, {.shape = {1, 3, 3}}},
     .tops = 2,
     .expected = {{}, Values(9)}},
    {.name = "no_sequences",
     .settings = SequenceSettings("direction: BIDIRECTIONAL"),
     .bottoms = {{.shape = {4, 0, 5}}},
     .tops = 2},
    {.name = "too_long",
     .settings = SequenceSettings(kBothWays),
     .bottoms = {{.shape = {3, 3, 5}}, kSequenceLengths},
     .error = "the length 4 is not"},
    {.name = "given_cont",
     .settings = SequenceSettings(""),
     .bottoms = {kSequences, {.shape = {4, 3}}},
     .error = "takes no `cont`"},
};
LAYER_TESTS(GRU, kGruCases);

const LayerCase kDirectedLstmCases[] = {
    {.name = "both_ways",
     .settings = SequenceSettings(kBothWays),
     .bottoms = {kSequences, kSequenceLengths, kStatesOfBothWays, kStatesOfBothWays},
     .tops = 3},
    {.name = "forward_clipped",
     .settings = SequenceSettings("direction: FORWARD clip: 0.8"),
     .bottoms = {kSequences},
     .tops = 3},
};
INSTANTIATE_TEST_SUITE_P(DirectedLSTM, LayerTest,
                         ::testing::ValuesIn(CasesFor("LSTM", kDirectedLstmCases)), CaseName);

const LayerCase kDirectedRnnCases[] = {
    {.name = "both_ways",
     .settings = SequenceSettings(kBothWays),
     .bottoms = kWithOneState,
     .tops = 2},
    {.name = "relu",
     .settings = "recurrent_param { num_output: 1 direction: REVERSE activation: RELU "
                 "weight_filler { value: 2 } }",
     .bottoms = {{.shape = {4, 1, 1}, .values = {0.25, -9, 3, 1}}},
     .tops = 2,
     .expected = {{4.5, 2, 10, 2}, {4.5}}},
    {.name = "relu_dies",
     .settings = "recurrent_param { num_output: 1 direction: FORWARD activation: RELU "
                 "weight_filler { value: 2 } }",
     .bottoms = {{.shape = {3, 1, 1}, .values = {1, -9, 3}}},
     .expected = {{2, 0, 6}}},
};
INSTANTIATE_TEST_SUITE_P(DirectedRNN, LayerTest,
                         ::testing::ValuesIn(CasesFor("RNN", kDirectedRnnCases)), CaseName);

const LayerCase kForkLstmCases[] = {
    {.name = "gradient_clipped",
     .settings =
         R"(lstm_param { num_output: 3 clipping_threshold: 0.05 weight_filler { type: "gaussian" } })",
     .bottoms = {kSequences},
     .finite_differences = false},
    {.name = "other_batch",
     .settings = "lstm_param { num_output: 3 batch_size: 4 }",
     .bottoms = {kSequences},
     .error = "has 3 sequences"},
};
LAYER_TESTS(Lstm, kForkLstmCases);

const LayerCase kContinuationIndicatorCases[] = {
    {.name = "three_steps",
     .settings = "continuation_indicator_param { time_step: 3 batch_size: 2 }",
     .expected = {{0, 0, 1, 1, 1, 1}}},
    {.name = "no_size", .error = "must be positive"},
};
LAYER_TESTS(ContinuationIndicator, kContinuationIndicatorCases);

}  // namespace
}  // namespace caffe::testing
