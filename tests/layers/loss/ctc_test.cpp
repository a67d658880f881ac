// tests/python/test_fork_layers.py compares the loss with a sum over every path.
#include <cmath>

#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

BottomCase LabelRows(Index samples, const Values& labels) {
  return {.shape = {samples, std::ssize(labels) / samples}, .values = labels, .gradient = false};
}

/// Has more states than a work-group has items.
BottomCase LongLabelRow() {
  Values labels(40);
  for (size_t i = 0; i < labels.size(); ++i) labels[i] = static_cast<double>(1 + i % 2);
  return LabelRows(1, labels);
}

const LayerCase kCtcCases[] = {
    // Of four paths, three spell "1" and none "11".
    {.name = "even_odds",
     .bottoms = {{.shape = {2, 3, 2}, .values = Values(12)}, LabelRows(3, {1, 0, 1, 1, -1, -1})},
     .expected = {{(std::log(4.0 / 3) + std::log(4)) / 3}},
     .finite_differences = false},
    // The gradient is that of the sum, which is the loss for one sample.
    {.name = "one_sample",
     .settings = "ctc_loss_param { blank_label: 3 }",
     .bottoms = {{.shape = {7, 1, 4}}, LabelRows(1, {0, 0, 3, 2})}},
    {.name = "many_classes",
     .bottoms = {{.shape = {4, 2, 131}}, LabelRows(2, {65, 1, 130, 64})},
     .finite_differences = false},
    {.name = "many_states", .bottoms = {{.shape = {42, 1, 3}}, LongLabelRow()}},
    {.name = "bad_label",
     .bottoms = {{.shape = {4, 1, 3}}, LabelRows(1, {3})},
     .error = "label 3 is not in"},
    {.name = "other_steps",
     .settings = "ctc_loss_param { time_step: 5 }",
     .bottoms = {{.shape = {4, 1, 3}}, LabelRows(1, {1})},
     .error = "time_step is 5"},
};
LAYER_TESTS(CtcLoss, kCtcCases);

/// The best classes are 1, 1, 0, 1, 2 in time. The third step is a tie.
const Values kReadScores = {0, 1, 0, 0, 2, 1, 4, 4, 4, 0, 3, 1, 0, 1, 2};

const LayerCase kCtcDecoderCases[] = {
    {.name = "reads",
     .bottoms = {{.shape = {5, 1, 3}, .values = kReadScores}},
     .expected = {{1, 1, 2, -1, -1}},
     .backward = false},
    {.name = "keeps_repeats",
     .settings = "ctc_decoder_param { blank_index: -1 ctc_merge_repeated: false }",
     .bottoms = {{.shape = {5, 1, 3}, .values = kReadScores}},
     .expected = {{1, 1, 0, 1, -1}},
     .backward = false},
    {.name = "scores",
     .bottoms = {{.shape = {5, 1, 3}, .values = kReadScores}, LabelRows(1, {2, 1, 0, 2, 2})},
     .expected = {{0.5, 0}},
     .backward = false},
};
LAYER_TESTS(CTCGreedyDecoder, kCtcDecoderCases);

const LayerCase kLabelsequenceCases[] = {
    {.name = "one_of_two",
     .bottoms = {{.shape = {2, 2, 2}, .values = {0, 1, 0, 1, 0, 1, 1, 0}},
                 LabelRows(2, {1, 1, 0, 1})},
     .expected = {{0.5}},
     .backward = false},
};
LAYER_TESTS(LabelsequenceAccuracy, kLabelsequenceCases);

}  // namespace
}  // namespace caffe::testing
