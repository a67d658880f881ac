// tests/python/test_pytorch_values.py has the values of the losses.
#include <cmath>
#include <limits>

#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

const LayerCase kFocalLossCases[] = {
    {.name = "weighted_and_smoothed",
     .settings = "loss_param { ignore_label: 3 label_smoothing: 0.2 class_weighting: [0.5, 2, 1] }",
     .bottoms = {{.shape = {2, 3, 5}}, {.shape = {2, 5}, .classes = 4}}},
    {.name = "segnet_divides_by_the_number_of_labels",
     .settings = "focal_loss_param { gamma: 0 } loss_param { ignore_label: 2 "
                 "weight_by_label_freqs: true class_weighting: [0.5, 4] }",
     .bottoms = {{.shape = {3, 2}, .values = {0, 0, 0, std::log(3), 5, 6}},
                 {.shape = {3}, .values = {0, 1, 2}, .gradient = false}},
     .expected = {{(0.5 * std::log(2) + 4 * std::log(4.0 / 3)) / 2}}},
    {.name = "many_soft_labels",
     .settings = "loss_param { soft_labels: true }",
     .bottoms = {{.shape = {2, 67}},
                 {.shape = {2, 67}, .low = 0, .high = 0.03, .gradient = false}}},
    {.name = "certain_and_ruled_out",
     .settings = "focal_loss_param { gamma: 0.5 }",
     .bottoms = {{.shape = {2, 3},
                  .values = {300, 0, 0, 0, 0, -std::numeric_limits<double>::infinity()}},
                 {.shape = {2}, .values = {0, 1}, .gradient = false}},
     .expected = {{std::sqrt(0.5) * std::log(2) / 2}},
     .finite_differences = false},
    {.name = "label_too_large",
     .bottoms = {{.shape = {1, 3}}, {.shape = {1}, .values = {3}, .gradient = false}},
     .error = "label 3 is not in [0, 3)"},
};
LAYER_TESTS(FocalLoss, kFocalLossCases);

const LayerCase kDiceLossCases[] = {
    {.name = "few_positions",
     .settings = "loss_param { ignore_label: 3 }",
     .bottoms = {{.shape = {2, 3, 5}}, {.shape = {2, 5}, .classes = 4}}},
    {.name = "several_chunks",
     .bottoms = {{.shape = {3, 3, 41, 43}}, {.shape = {3, 41, 43}, .classes = 3}},
     .finite_differences = false},
    {.name = "one_class",
     .bottoms = {{.shape = {2, 1, 5}}, {.shape = {2, 5}, .classes = 1}},
     .error = "at least two classes"},
};
LAYER_TESTS(DiceLoss, kDiceLossCases);

const LayerCase kBalancedSigmoidLossCases[] = {
    // The first sample gives (2 log 2 + 1 (log 4 + log 2)) / 3. The second has one class, and so 0.
    {.name = "weighs_each_sample_by_itself",
     .bottoms = {{.shape = {2, 4}, .values = {0, std::log(3.0), 0, 5, 1, 2, 3, 4}},
                 {.shape = {2, 4}, .values = {1, 0, 0, 2, 0, 0, 0, 0}, .gradient = false}},
     .expected = {{5 * std::log(2.0) / 6}}},
    // (3 * 2 log 2 + 5 * 1 (log 4 + log 2)) / 3.
    {.name = "weighs_each_class",
     .settings = "loss_param { class_weighting: [5, 3] }",
     .bottoms = {{.shape = {1, 4}, .values = {0, std::log(3.0), 0, 5}},
                 {.shape = {1, 4}, .values = {1, 0, 0, 2}, .gradient = false}},
     .expected = {{7 * std::log(2.0)}}},
    {.name = "three_class_weights",
     .settings = "loss_param { class_weighting: [1, 2, 3] }",
     .bottoms = {{.shape = {2, 4}}, {.shape = {2, 4}, .classes = 2}},
     .error = "there are 2 classes"},
    {.name = "too_few_targets",
     .bottoms = {{.shape = {2, 4}}, {.shape = {2}, .classes = 2}},
     .error = "one target each"},
};
LAYER_TESTS(BalancedSigmoidLoss, kBalancedSigmoidLossCases);

}  // namespace
}  // namespace caffe::testing
