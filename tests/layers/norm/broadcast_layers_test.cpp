#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

const BottomCase kCounting{.shape = {2, 2, 2}, .values = {1, 2, 3, 4, 5, 6, 7, 8}};

const LayerCase kScaleCases[] = {
    {.name = "starts_as_the_identity",
     .settings = "scale_param { bias_term: true }",
     .bottoms = {kCounting},
     .expected = {kCounting.values}},
    {.name = "channels_from_a_bottom",
     .settings = "scale_param { bias_term: true bias_filler { value: 1 } }",
     .bottoms = {kCounting, {.shape = {2}, .values = {2, -1}}},
     .expected = {{3, 5, -2, -3, 11, 13, -6, -7}},
     .in_place = true},
    {.name = "last_axis",
     .settings = "scale_param { axis: -1 }",
     .bottoms = {kCounting, {.shape = {2}, .values = {2, -1}}},
     .expected = {{2, -2, 6, -4, 10, -6, 14, -8}}},
    {.name = "scalar",
     .settings = "scale_param { num_axes: 0 filler { value: -2 } }",
     .bottoms = {kCounting},
     .expected = {{-2, -4, -6, -8, -10, -12, -14, -16}}},
    {.name = "images",
     .settings = "scale_param { filler { type: 'gaussian' } bias_term: true "
                 "bias_filler { type: 'gaussian' } }",
     .bottoms = {{.shape = {2, 8, 3, 3}}},
     .in_place = true,
     .sixteen_bit = true},
    {.name = "each_channel_of_each_sample",
     .settings = "scale_param { axis: 0 }",
     .bottoms = {{.shape = {3, 8, 2, 3}}, {.shape = {3, 8}}},
     .sixteen_bit = true},
    {.name = "middle_axes",
     .settings = "scale_param { num_axes: 2 filler { type: 'gaussian' } bias_term: true }",
     .bottoms = {{.shape = {2, 3, 3, 5}}},
     .in_place = true},
    {.name = "empty_batch", .bottoms = {{.shape = {0, 3}}}},
    {.name = "too_many_axes",
     .settings = "scale_param { num_axes: 3 }",
     .bottoms = {kCounting},
     .error = "num_axes is 3"},
    {.name = "mismatch", .bottoms = {kCounting, {.shape = {3}}}, .error = "(3) does not match"},
};
LAYER_TESTS(Scale, kScaleCases);

const LayerCase kBiasCases[] = {
    {.name = "samples_from_a_bottom",
     .settings = "bias_param { axis: 0 }",
     .bottoms = {kCounting, {.shape = {2}, .values = {10, -1}}},
     .expected = {{11, 12, 13, 14, 4, 5, 6, 7}},
     .in_place = true},
    {.name = "to_the_end",
     .settings = "bias_param { num_axes: -1 filler { type: 'gaussian' } }",
     .bottoms = {{.shape = {2, 3, 3, 5}}}},
    {.name = "images",
     .settings = "bias_param { filler { type: 'gaussian' } }",
     .bottoms = {{.shape = {2, 8, 3, 3}}},
     .in_place = true,
     .sixteen_bit = true},
    {.name = "operand_overhangs",
     .settings = "bias_param { axis: 2 }",
     .bottoms = {kCounting, {.shape = {2, 2}}},
     .error = "from axis 2 on"},
};
LAYER_TESTS(Bias, kBiasCases);

}  // namespace
}  // namespace caffe::testing
