#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

const BottomCase kMergedImages = {.shape = {2, 8, 3, 1}};
const BottomCase kMergedRow = {.shape = {4}, .values = {1, -2, 3, 0}};
const BottomCase kOtherMergedRow = {.shape = {4}, .values = {2, 5, -1, 4}};

const LayerCase kEltwiseCases[] = {
    {.name = "sum",
     .bottoms = {kMergedRow, kOtherMergedRow},
     .expected = {{3, 3, 2, 4}},
     .in_place = true},
    {.name = "weighted_sum",
     .settings = "eltwise_param { coeff: 2 coeff: -1 }",
     .bottoms = {kMergedRow, kOtherMergedRow},
     .expected = {{0, -9, 7, -4}},
     .in_place = true},
    {.name = "product_with_a_zero",
     .settings = "eltwise_param { operation: PROD stable_prod_grad: false }",
     .bottoms = {kMergedRow, kOtherMergedRow},
     .expected = {{2, -10, -3, 0}},
     .in_place = true},
    {.name = "maximum",
     .settings = "eltwise_param { operation: MAX }",
     .bottoms = {kMergedRow, kOtherMergedRow},
     .expected = {{2, 5, 3, 4}},
     .in_place = true},
    {.name = "maximum_of_three",
     .settings = "eltwise_param { operation: MAX }",
     .bottoms = {kMergedRow,
                 {.shape = {4}, .values = {2, 5, -1, 4}, .gradient = false},
                 {.shape = {4}, .values = {7, 0, 0, 1}}},
     .expected = {{7, 5, 3, 4}}},
    {.name = "more_terms_than_one_launch_takes",
     .bottoms = std::vector(7, kMergedRow),
     .expected = {{7, -14, 21, 0}}},
    {.name = "odd_count", .bottoms = {{.shape = {3, 5, 3}}, {.shape = {3, 5, 3}}}},
    {.name = "sixteen_bit", .bottoms = {kMergedImages, kMergedImages}, .sixteen_bit = true},
    {.name = "empty", .bottoms = {{.shape = {0, 3}}, {.shape = {0, 3}}}},
    {.name = "unequal_shapes",
     .bottoms = {kMergedRow, {.shape = {2, 2}}},
     .error = "bottom 1 is 2x2, but bottom 0 is 4"},
    {.name = "too_few_weights",
     .settings = "eltwise_param { coeff: 1 }",
     .bottoms = {kMergedRow, kMergedRow},
     .error = "1 values of coeff for 2 bottoms"},
    {.name = "weighted_product",
     .settings = "eltwise_param { operation: PROD coeff: 1 coeff: 2 }",
     .bottoms = {kMergedRow, kMergedRow},
     .error = "not to PROD"},
};
LAYER_TESTS(Eltwise, kEltwiseCases);

const LayerCase kSplitCases[] = {
    {.name = "one_top", .bottoms = {kMergedRow}, .expected = {{1, -2, 3, 0}}},
    {.name = "two_tops",
     .bottoms = {kMergedRow},
     .tops = 2,
     .expected = {{1, -2, 3, 0}, {1, -2, 3, 0}}},
    {.name = "sixteen_bit", .bottoms = {kMergedImages}, .tops = 2, .sixteen_bit = true},
};
LAYER_TESTS(Split, kSplitCases);

const BottomCase kMergedSquare = {.shape = {2, 2}, .values = {1, 2, 3, 4}};

const LayerCase kConcatCases[] = {
    {.name = "channels",
     .bottoms = {kMergedSquare, {.shape = {2, 1}, .values = {5, 6}}},
     .expected = {{1, 2, 5, 3, 4, 6}}},
    {.name = "legacy_axis",
     .settings = "concat_param { concat_dim: 0 }",
     .bottoms = {kMergedSquare, {.shape = {1, 2}, .values = {5, 6}}},
     .expected = {{1, 2, 3, 4, 5, 6}}},
    {.name = "one_bottom", .bottoms = {kMergedSquare}, .expected = {{1, 2, 3, 4}}},
    {.name = "vectors_of_channels",
     .bottoms = {kMergedImages, {.shape = {2, 16, 3, 1}}},
     .sixteen_bit = true},
    {.name = "inner_axis",
     .settings = "concat_param { axis: -2 }",
     .bottoms = {{.shape = {2, 3, 1, 3}}, {.shape = {2, 3, 2, 3}}}},
    {.name = "more_parts_than_one_launch_takes",
     .bottoms = std::vector<BottomCase>(8, {.shape = {2, 1, 3}})},
    {.name = "skips_a_gradient",
     .bottoms = {{.shape = {2, 3, 2}},
                 {.shape = {2, 1, 2}, .gradient = false},
                 {.shape = {2, 2, 2}}}},
    {.name = "an_empty_part",
     .bottoms = {{.shape = {2, 0}}, kMergedSquare},
     .expected = {{1, 2, 3, 4}}},
    {.name = "other_axis_differs",
     .bottoms = {kMergedSquare, {.shape = {3, 2}}},
     .error = "may differ only on axis 1"},
    {.name = "rank_differs",
     .bottoms = {kMergedSquare, {.shape = {2}}},
     .error = "bottom 1 is 2, but bottom 0 is 2x2"},
    {.name = "both_spellings",
     .settings = "concat_param { axis: 1 concat_dim: 1 }",
     .bottoms = {kMergedSquare},
     .error = "only one of them"},
};
LAYER_TESTS(Concat, kConcatCases);

const LayerCase kSilenceCases[] = {
    {.name = "gradients_are_zero", .bottoms = {kMergedRow, kMergedSquare}, .tops = 0},
};
LAYER_TESTS(Silence, kSilenceCases);

}  // namespace
}  // namespace caffe::testing
