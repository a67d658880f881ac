#include <cmath>
#include <limits>

#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

/// Two samples of two positions, whose probabilities of class 1 are 3/4, 1/2, 1/2 and 1/4.
const BottomCase kFourScores = {.shape = {2, 2, 2},
                                .values = {0, 0, std::log(3), 0, 1, std::log(3), 1, 0}};
/// The third is ignored.
const BottomCase kFourLabels = {.shape = {2, 2}, .values = {1, 0, 9, 1}, .gradient = false};
const double kFourLosses = -std::log(0.75 * 0.5 * 0.25);

BottomCase LabelsOf(const Values& values) {
  return {.shape = {std::ssize(values)}, .values = values, .gradient = false};
}

LayerCase NormalizedBy(const std::string& name, const std::string& mode, double divisor) {
  return {.name = name,
          .settings = "loss_param { ignore_label: 9 " + mode + " }",
          .bottoms = {kFourScores, kFourLabels},
          .expected = {{kFourLosses / divisor}}};
}

LayerCase WithBadLabel(const std::string& name, double label, const std::string& error) {
  return {.name = name, .bottoms = {{.shape = {2, 3}}, LabelsOf({0, label})}, .error = error};
}

const LayerCase kSoftmaxWithLossCases[] = {
    NormalizedBy("valid", "", 3),
    NormalizedBy("full", "normalization: FULL", 4),
    NormalizedBy("batch_size", "normalization: BATCH_SIZE", 2),
    NormalizedBy("none", "normalization: NONE", 1),
    NormalizedBy("legacy_normalize", "normalize: false", 2),
    NormalizedBy("mode_beats_legacy", "normalize: false normalization: FULL", 4),
    {.name = "all_ignored",
     .settings = "loss_param { ignore_label: -1 }",
     .bottoms = {{.shape = {2, 3}}, LabelsOf({-1, -1})},
     .expected = {{0}}},
    {.name = "probabilities_top",
     .settings = "loss_weight: 1 loss_weight: 0 loss_param { ignore_label: 9 }",
     .bottoms = {kFourScores, kFourLabels},
     .tops = 2,
     .expected = {{kFourLosses / 3}, {0.25, 0.5, 0.75, 0.5, 0.5, 0.75, 0.5, 0.25}},
     .finite_differences = false},
    {.name = "vanishing_probability",
     .bottoms = {{.shape = {1, 2}, .values = {300, 0}}, LabelsOf({1})},
     .expected = {{126 * std::log(2)}},
     .finite_differences = false},
    {.name = "last_axis",
     .settings = "softmax_param { axis: -1 }",
     .bottoms = {{.shape = {2, 3, 5}}, {.shape = {6}, .classes = 5}}},
    {.name = "many_classes",
     .bottoms = {{.shape = {3, 1001}}, {.shape = {3}, .classes = 1001}},
     .finite_differences = false},
    {.name = "many_positions",
     .settings = "loss_param { ignore_label: 3 }",
     .bottoms = {{.shape = {3, 3, 41, 43}}, {.shape = {3, 41, 43}, .classes = 4}},
     .finite_differences = false},
    {.name = "vocabulary",
     .settings = "softmax_param { axis: 2 }",
     .bottoms = {{.shape = {3, 2, 8216}, .low = -8, .high = 8}, {.shape = {3, 2}, .classes = 8216}},
     .finite_differences = false,
     .sixteen_bit = true},
    {.name = "voxels",
     .settings = "loss_weight: 1 loss_weight: 0 loss_param { ignore_label: 3 }",
     .bottoms = {{.shape = {2, 5, 3, 4, 7}}, {.shape = {2, 3, 4, 7}, .classes = 5}},
     .tops = 2,
     .finite_differences = false,
     .sixteen_bit = true},
    {.name = "large_scores",
     .bottoms = {{.shape = {1, 2}, .values = {4096, 4097}}, LabelsOf({0})},
     .expected = {{std::log(1 + std::exp(1))}},
     .finite_differences = false},
    {.name = "empty",
     .bottoms = {{.shape = {0, 3}}, {.shape = {0}, .classes = 3}},
     .expected = {{0}}},
    WithBadLabel("label_too_large", 3, "label 3 is not in [0, 3)"),
    WithBadLabel("label_negative", -2, "label -2 is not in [0, 3)"),
    WithBadLabel("label_beyond_int", 1e12, "is not in [0, 3)"),
    WithBadLabel("label_nan", std::numeric_limits<double>::quiet_NaN(), "nan is not in [0, 3)"),
    {.name = "too_few_labels",
     .bottoms = {{.shape = {2, 3}}, LabelsOf({0})},
     .error = "make 2 predictions"},
};
LAYER_TESTS(SoftmaxWithLoss, kSoftmaxWithLossCases);

const LayerCase kInfogainLossCases[] = {
    {.name = "identity_is_softmax_loss",
     .settings = "loss_param { ignore_label: 9 }",
     .bottoms = {kFourScores,
                 kFourLabels,
                 {.shape = {2, 2}, .values = {1, 0, 0, 1}, .gradient = false}},
     .expected = {{kFourLosses / 3}}},
    {.name = "row_of_the_label",
     .bottoms = {{.shape = {1, 2}, .values = {0, std::log(3)}},
                 LabelsOf({1}),
                 {.shape = {2, 2}, .values = {7, 8, 2, 3}, .gradient = false}},
     .expected = {{-2 * std::log(0.25) - 3 * std::log(0.75)}}},
    {.name = "many_classes",
     .bottoms = {{.shape = {2, 67}},
                 {.shape = {2}, .classes = 67},
                 {.shape = {67, 67}, .low = 0, .gradient = false}}},
    {.name = "label_too_large",
     .bottoms = {{.shape = {1, 2}}, LabelsOf({2}), {.shape = {2, 2}, .gradient = false}},
     .error = "label 2 is not in [0, 2)"},
    {.name = "wrong_matrix",
     .bottoms = {{.shape = {1, 2}}, LabelsOf({1}), {.shape = {3, 3}, .gradient = false}},
     .error = "2 classes need one of 2x2"},
    {.name = "no_matrix",
     .bottoms = {{.shape = {1, 2}}, LabelsOf({1})},
     .error = "infogain_loss_param.source"},
};
LAYER_TESTS(InfogainLoss, kInfogainLossCases);

const LayerCase kMultinomialLogisticLossCases[] = {
    {.name = "mean_log",
     .bottoms = {{.shape = {2, 2}, .values = {0.25, 0.75, 0.5, 0.5}}, LabelsOf({0, 1})},
     .expected = {{std::log(8) / 2}}},
    {.name = "zero_probability",
     .bottoms = {{.shape = {1, 2}, .values = {0, 1}}, LabelsOf({0})},
     .expected = {{20 * std::log(10)}},
     .finite_differences = false},
    WithBadLabel("label_too_large", 3, "label 3 is not in [0, 3)"),
};
LAYER_TESTS(MultinomialLogisticLoss, kMultinomialLogisticLossCases);

/// Its margins are 0.5, 0, 3 and 1.5, 0, 2.
const std::vector<BottomCase> kHingeBottoms = {{.shape = {2, 3}, .values = {0.5, -2, 2, 0.5, 4, 1}},
                                               LabelsOf({0, 1})};

const LayerCase kHingeLossCases[] = {
    {.name = "l1", .bottoms = kHingeBottoms, .expected = {{3.5}}},
    {.name = "l2",
     .settings = "hinge_loss_param { norm: L2 }",
     .bottoms = kHingeBottoms,
     .expected = {{7.75}}},
    {.name = "large",
     .bottoms = {{.shape = {37, 5, 41}, .low = -3, .high = 3}, {.shape = {37}, .classes = 205}},
     .finite_differences = false},
    WithBadLabel("label_too_large", 3, "label 3 is not in [0, 3)"),
};
LAYER_TESTS(HingeLoss, kHingeLossCases);

/// The labels rank first, second, third and first.
const std::vector<BottomCase> kRankedBottoms = {
    {.shape = {4, 3}, .values = {3, 2, 1, 2, 3, 1, 3, 2, 1, 1, 2, 3}}, LabelsOf({0, 0, 2, 2})};

const LayerCase kAccuracyCases[] = {
    {.name = "best", .bottoms = kRankedBottoms, .expected = {{0.5}}, .backward = false},
    {.name = "top_two_by_class",
     .settings = "accuracy_param { top_k: 2 }",
     .bottoms = kRankedBottoms,
     .tops = 2,
     .expected = {{0.75}, {1, 0, 0.5}},
     .backward = false},
    {.name = "ignored",
     .settings = "accuracy_param { top_k: 2 ignore_label: 0 }",
     .bottoms = kRankedBottoms,
     .tops = 2,
     .expected = {{0.5}, {0, 0, 0.5}},
     .backward = false},
    {.name = "all_ignored",
     .settings = "accuracy_param { ignore_label: 7 }",
     .bottoms = {{.shape = {1, 2}}, LabelsOf({7})},
     .expected = {{0}},
     .backward = false},
    {.name = "tie_is_a_miss",
     .bottoms = {{.shape = {3, 2}, .values = {1, 1, 1, 1, 2, 1}}, LabelsOf({0, 1, 0})},
     .expected = {{1.0 / 3}},
     .backward = false},
    {.name = "nan_is_a_miss",
     .bottoms = {{.shape = {2, 2}, .values = {std::numeric_limits<double>::quiet_NaN(), 1, 2, 1}},
                 LabelsOf({0, 0})},
     .expected = {{0.5}},
     .backward = false},
    {.name = "many_classes",
     .settings = "accuracy_param { top_k: 100 }",
     .bottoms = {{.shape = {17, 301}}, {.shape = {17}, .classes = 301}},
     .tops = 2,
     .backward = false},
    {.name = "many_positions",
     .bottoms = {{.shape = {2, 3, 41, 43}}, {.shape = {2, 41, 43}, .classes = 3}},
     .tops = 2,
     .backward = false},
    WithBadLabel("label_too_large", 3, "label 3 is not in [0, 3)"),
    {.name = "top_k_too_large",
     .settings = "accuracy_param { top_k: 4 }",
     .bottoms = kRankedBottoms,
     .error = "top_k is 4"},
};
LAYER_TESTS(Accuracy, kAccuracyCases);

}  // namespace
}  // namespace caffe::testing
