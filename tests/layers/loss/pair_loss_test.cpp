#include <cmath>

#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

const LayerCase kEuclideanLossCases[] = {
    {.name = "half_mean_square",
     .bottoms = {{.shape = {2, 2}, .values = {1, 2, 3, 4}},
                 {.shape = {2, 1, 2}, .values = {0, 4, 3, 1}}},
     .expected = {{3.5}}},
    {.name = "masked",
     .settings = "bottom: ['a', 'b', 'weights']",
     .bottoms = {{.shape = {2, 2}, .values = {1, 2, 3, 4}},
                 {.shape = {2, 1, 2}, .values = {0, 4, 3, 1}},
                 {.shape = {4}, .values = {1, 0, 1, 1}, .gradient = false}},
     .expected = {{1.25}}},
    {.name = "few_weights",
     .settings = "bottom: ['a', 'b', 'weights']",
     .bottoms = {{.shape = {2, 2}}, {.shape = {2, 2}}, {.shape = {2}}},
     .error = "must be as many"},
    {.name = "second_only",
     .bottoms = {{.shape = {3, 5}, .gradient = false}, {.shape = {3, 5}, .low = 0}}},
    {.name = "large",
     .bottoms = {{.shape = {7, 1009}}, {.shape = {7, 1009}, .low = 0}},
     .finite_differences = false},
    {.name = "sizes_differ",
     .bottoms = {{.shape = {2, 3}}, {.shape = {2, 4}}},
     .error = "has 2 of 4"},
    {.name = "scalars", .bottoms = {{.shape = {}}, {.shape = {}}}, .error = "scalar"},
};
LAYER_TESTS(EuclideanLoss, kEuclideanLossCases);

/// The probabilities of the targets are 3/4, 1/2 and 1/4; the last is ignored.
const std::vector<BottomCase> kSigmoidBottoms = {
    {.shape = {2, 2}, .values = {std::log(3), 0, std::log(3), 5}},
    {.shape = {2, 2}, .values = {1, 0.25, 0, -1}, .gradient = false}};
const double kSigmoidLosses = -std::log(0.75 * 0.5 * 0.25);

const LayerCase kSigmoidCrossEntropyLossCases[] = {
    {.name = "by_batch_size",
     .settings = "loss_param { ignore_label: -1 }",
     .bottoms = kSigmoidBottoms,
     .expected = {{kSigmoidLosses / 2}}},
    {.name = "by_valid",
     .settings = "loss_param { ignore_label: -1 normalize: true }",
     .bottoms = kSigmoidBottoms,
     .expected = {{kSigmoidLosses / 3}}},
    {.name = "by_all",
     .settings = "loss_param { ignore_label: -1 normalization: FULL }",
     .bottoms = kSigmoidBottoms,
     .expected = {{kSigmoidLosses / 4}}},
    {.name = "huge_scores",
     .bottoms = {{.shape = {1, 4}, .values = {900, 900, -700, -700}},
                 {.shape = {1, 4}, .values = {1, 0, 1, 0}, .gradient = false}},
     .expected = {{1600}}},
    {.name = "large",
     .settings = "loss_param { ignore_label: 2 normalization: VALID }",
     .bottoms = {{.shape = {7, 1009}}, {.shape = {7, 1009}, .classes = 3}},
     .finite_differences = false},
};
LAYER_TESTS(SigmoidCrossEntropyLoss, kSigmoidCrossEntropyLossCases);

/// Pairs at distances 5, 0.5 and 5, of which the first is similar.
const std::vector<BottomCase> kContrastedBottoms = {
    {.shape = {3, 2}, .values = {3, 4, 0.5, 1, 4, 3}},
    {.shape = {3, 2}, .values = {0, 0, 0, 1, 0, 0}},
    {.shape = {3}, .values = {1, 0, 0}, .gradient = false}};

const LayerCase kContrastiveLossCases[] = {
    // The gradient's epsilon moves it by a part in 10^4, which finite differences would see.
    {.name = "margin",
     .settings = "contrastive_loss_param { margin: 2 }",
     .bottoms = kContrastedBottoms,
     .expected = {{(25 + 2.25) / 6}},
     .finite_differences = false},
    {.name = "far_within_margin",
     .settings = "contrastive_loss_param { margin: 9000 }",
     .bottoms = {{.shape = {1, 2}, .values = {3000, 4000}},
                 {.shape = {1, 2}, .values = {0, 0}},
                 {.shape = {1}, .values = {0}, .gradient = false}},
     .expected = {{8e6}}},
    {.name = "legacy",
     .settings = "contrastive_loss_param { margin: 2 legacy_version: true }",
     .bottoms = kContrastedBottoms,
     .expected = {{(25 + 1.75) / 6}}},
    {.name = "wide",
     .settings = "contrastive_loss_param { margin: 20 }",
     .bottoms = {{.shape = {5, 131}}, {.shape = {5, 131}, .low = 0}, {.shape = {5}, .classes = 2}},
     .finite_differences = false},
    {.name = "too_few_marks",
     .bottoms = {{.shape = {3, 2}}, {.shape = {3, 2}}, {.shape = {2}, .classes = 2}},
     .error = "there are 3 pairs"},
};
LAYER_TESTS(ContrastiveLoss, kContrastiveLossCases);

}  // namespace
}  // namespace caffe::testing
