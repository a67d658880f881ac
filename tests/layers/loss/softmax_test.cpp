#include <cmath>

#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

const LayerCase kSoftmaxCases[] = {
    {.name = "rows",
     .bottoms = {{.shape = {2, 2}, .values = {0, std::log(3), 5, 5}}},
     .expected = {{0.25, 0.75, 0.5, 0.5}},
     .in_place = true},
    {.name = "columns",
     .settings = "softmax_param { axis: 0 }",
     .bottoms = {{.shape = {2, 2}, .values = {0, 5, std::log(3), 5}}},
     .expected = {{0.25, 0.5, 0.75, 0.5}}},
    {.name = "huge_scores",
     .bottoms = {{.shape = {2, 2}, .values = {1000, 1000, -1000, -2000}}},
     .expected = {{0.5, 0.5, 1, 0}}},
    {.name = "image", .bottoms = {{.shape = {2, 5, 3, 7}}}, .in_place = true, .sixteen_bit = true},
    {.name = "image_rows",
     .settings = "softmax_param { axis: 2 }",
     .bottoms = {{.shape = {2, 5, 3, 7}}}},
    {.name = "masked_scores",
     .bottoms = {{.shape = {1, 5}, .values = {-HUGE_VAL, -HUGE_VAL, -HUGE_VAL, -HUGE_VAL, 2}}},
     .expected = {{0, 0, 0, 0, 1}},
     .finite_differences = false},
    {.name = "wide_rows",
     .bottoms = {{.shape = {3, 1001}}},
     .finite_differences = false,
     .in_place = true},
    {.name = "long_strided_axis", .bottoms = {{.shape = {2, 67, 3}}}},
    {.name = "empty", .bottoms = {{.shape = {0, 4}}}},
    {.name = "no_such_axis",
     .settings = "softmax_param { axis: 2 }",
     .bottoms = {{.shape = {2, 3}}},
     .error = "axis"},
};
LAYER_TESTS(Softmax, kSoftmaxCases);

}  // namespace
}  // namespace caffe::testing
