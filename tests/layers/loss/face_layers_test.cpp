// The layers that face recognition is trained with. tests/python/test_fork_layers.py has the
// centres' step.
#include <cmath>

#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

const LayerCase kCenterLossCases[] = {
    {.name = "distances",
     .settings = "center_loss_param { num_output: 3 center_filler { value: 1 } }",
     .bottoms = {{.shape = {3, 2}, .values = {1, 2, 3, 4, 0, 1}},
                 {.shape = {3}, .values = {2, 0, 2}, .gradient = false}},
     .expected = {{2.5}},
     .finite_differences = false},
    {.name = "bad_label",
     .settings = "center_loss_param { num_output: 3 }",
     .bottoms = {{.shape = {1, 2}}, {.shape = {1}, .values = {3}}},
     .error = "3 is not in"},
};
LAYER_TESTS(CenterLoss, kCenterLossCases);

const std::vector<BottomCase> kCosines = {{.shape = {2, 2}, .values = {0.5, 0.75, 0.125, 0.5}},
                                          {.shape = {2}, .values = {1, 0}, .gradient = false}};

const LayerCase kMarginCases[] = {
    {.name = "trains",
     .settings = "phase: TRAIN label_specific_add_param { bias: -0.25 }",
     .bottoms = kCosines,
     .tops = 2,
     .expected = {{0.5, 0.5, 0.125, 0.5}, {-0.25}},
     .in_place = true},
    {.name = "tests",
     .settings = "phase: TEST label_specific_add_param { bias: -0.25 }",
     .bottoms = kCosines,
     .expected = {kCosines[0].values},
     .in_place = true},
};
LAYER_TESTS(LabelSpecificAdd, kMarginCases);

const BottomCase kTwoPixels{.shape = {1, 2, 1, 2}, .values = {3, 5, -4, 12}};

const LayerCase kUnitNormCases[] = {
    {.name = "euclidean",
     .settings = "normalize_param {}",
     .bottoms = {kTwoPixels},
     .expected = {{0.6, 5.0 / 13, -0.8, 12.0 / 13}}},
    {.name = "with_norm",
     .settings = "normalize_param { bp_norm: true }",
     .bottoms = {kTwoPixels},
     .tops = 2,
     .expected = {{0.6, 5.0 / 13, -0.8, 12.0 / 13}, {5, 13}}},
    {.name = "magnitudes",
     .settings = R"(normalize_param { normalize_type: "L1" })",
     .bottoms = {{.shape = {1, 2}, .values = {-30, 10}}},
     .expected = {{-0.75, 0.25}}},
    {.name = "unknown_norm",
     .settings = R"(normalize_param { normalize_type: "L3" })",
     .bottoms = {kTwoPixels},
     .error = "must be"},
};
INSTANTIATE_TEST_SUITE_P(UnitNorm, LayerTest,
                         ::testing::ValuesIn(CasesFor("Normalize", kUnitNormCases)), CaseName);

const LayerCase kCosineCases[] = {
    {.name = "unit_weights",
     .settings = "inner_product_param { num_output: 1 normalize: true weight_filler { value: 7 } }",
     .bottoms = {{.shape = {1, 4}, .values = {1, 2, 3, 4}}},
     .expected = {{5}}},
    {.name = "transposed",
     .settings =
         R"(inner_product_param { num_output: 3 normalize: true transpose: true weight_filler { type: "gaussian" } })",
     .bottoms = {{.shape = {2, 4}}}},
};
INSTANTIATE_TEST_SUITE_P(Cosines, LayerTest,
                         ::testing::ValuesIn(CasesFor("InnerProduct", kCosineCases)), CaseName);

const LayerCase kScaledFocalCases[] = {
    {.name = "alpha",
     .settings = "focal_loss_param { type: ORIGIN gamma: 2 alpha: 0.25 beta: 1 }",
     .bottoms = {{.shape = {1, 2}, .values = {1, 1}}, {.shape = {1}, .classes = 2}},
     .expected = {{std::log(2) / 16}}},
};
INSTANTIATE_TEST_SUITE_P(ScaledFocalLoss, LayerTest,
                         ::testing::ValuesIn(CasesFor("FocalLoss", kScaledFocalCases)), CaseName);

}  // namespace
}  // namespace caffe::testing
