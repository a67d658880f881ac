#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

const BottomCase kReducedRows = {.shape = {2, 3}, .values = {1, -2, 4, 3, 6, -3}};

const LayerCase kReductionCases[] = {
    {.name = "sum_of_all", .bottoms = {kReducedRows}, .expected = {{9}}},
    {.name = "mean",
     .settings = "reduction_param { operation: MEAN axis: 1 coeff: -2 }",
     .bottoms = {kReducedRows},
     .expected = {{-2, -4}}},
    {.name = "magnitudes",
     .settings = "reduction_param { operation: ASUM axis: -1 }",
     .bottoms = {kReducedRows},
     .expected = {{7, 12}}},
    {.name = "squares",
     .settings = "reduction_param { operation: SUMSQ axis: 1 }",
     .bottoms = {kReducedRows},
     .expected = {{21, 54}}},
    {.name = "wide_rows",
     .settings = "reduction_param { axis: 1 }",
     .bottoms = {{.shape = {3, 7, 11}}}},
    {.name = "rows_in_parts",
     .settings = "reduction_param { operation: SUMSQ axis: 1 coeff: 3 }",
     .bottoms = {{.shape = {2, 12301}}},
     .finite_differences = false},
    {.name = "mean_of_nothing",
     .settings = "reduction_param { operation: MEAN axis: 1 }",
     .bottoms = {{.shape = {2, 0}}},
     .expected = {{0, 0}}},
};
LAYER_TESTS(Reduction, kReductionCases);

const BottomCase kTiedRows = {.shape = {2, 3}, .values = {5, 7, 7, 9, -1, 2}};

const LayerCase kArgMaxCases[] = {
    {.name = "last_of_equals", .bottoms = {kTiedRows}, .expected = {{2, 0}}, .backward = false},
    {.name = "indices_then_values",
     .settings = "argmax_param { top_k: 2 out_max_val: true }",
     .bottoms = {kTiedRows},
     .expected = {{2, 1, 7, 7, 0, 2, 9, 2}},
     .backward = false},
    {.name = "axis_indices",
     .settings = "argmax_param { axis: 0 top_k: 2 }",
     .bottoms = {kTiedRows},
     .expected = {{1, 0, 0, 0, 1, 1}},
     .backward = false},
    {.name = "axis_values",
     .settings = "argmax_param { axis: 0 out_max_val: true }",
     .bottoms = {kTiedRows},
     .expected = {{9, 7, 7}},
     .backward = false},
    {.name = "wide_rows_with_ties",
     .settings = "argmax_param { top_k: 9 out_max_val: true }",
     .bottoms = {{.shape = {3, 7, 143}, .classes = 300}},
     .backward = false},
    {.name = "image",
     .settings = "argmax_param { axis: 1 top_k: 2 }",
     .bottoms = {{.shape = {2, 5, 3, 7}}},
     .backward = false},
    {.name = "top_k_too_large",
     .settings = "argmax_param { top_k: 4 }",
     .bottoms = {kTiedRows},
     .error = "top_k is 4"},
};
LAYER_TESTS(ArgMax, kArgMaxCases);

}  // namespace
}  // namespace caffe::testing
