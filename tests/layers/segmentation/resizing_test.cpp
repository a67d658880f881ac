// Interp and Upsample.
#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

const BottomCase kFourPixels{.shape = {1, 1, 2, 2}, .values = {1, 4, 7, 16}};

LayerCase ResizeMistake(const std::string& name, const std::string& settings,
                        const std::string& error) {
  return {.name = name, .settings = settings, .bottoms = {kFourPixels}, .error = error};
}

const LayerCase kInterpCases[] = {
    {.name = "zooms",
     .settings = "interp_param { zoom_factor: 2 }",
     .bottoms = {kFourPixels},
     .expected = {{1, 2.5, 4, 4, 7, 10, 7, 11.5, 16}}},
    {.name = "to_a_size",
     .settings = "interp_param { height: 1 width: 4 }",
     .bottoms = {kFourPixels},
     .expected = {{1, 2, 3, 4}}},
    {.name = "to_the_size_of_a_second_bottom",
     .bottoms = {kFourPixels, {.shape = {1, 3, 4, 1}}},
     .expected = {{1, 3, 5, 7}}},
    {.name = "shrinks_and_then_zooms",
     .settings = "interp_param { shrink_factor: 3 zoom_factor: 2 }",
     .bottoms = {{.shape = {1, 1, 1, 6}, .values = {1, 2, 4, 8, 16, 32}}},
     .expected = {{1, 6, 32}}},
    {.name = "crops_first",
     .settings = "interp_param { zoom_factor: 2 pad_beg: -1 pad_end: -1 }",
     .bottoms = {{.shape = {1, 1, 3, 4}, .values = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}}},
     .expected = {{6, 6.5, 7}}},
    {.name = "spreads_one_pixel",
     .settings = "interp_param { height: 2 width: 3 pad_beg: -1 }",
     .bottoms = {kFourPixels},
     .expected = {{16, 16, 16, 16, 16, 16}}},
    {.name = "up_and_down",
     .settings = "interp_param { height: 11 width: 4 pad_end: -1 }",
     .bottoms = {{.shape = {2, 8, 5, 12}}},
     .sixteen_bit = true},
    {.name = "empty_batch",
     .settings = "interp_param { zoom_factor: 2 }",
     .bottoms = {{.shape = {0, 3, 2, 2}}}},
    ResizeMistake("no_size", "", "exactly one source"),
    ResizeMistake("two_sizes", "interp_param { zoom_factor: 2 height: 3 }", "exactly one source"),
    ResizeMistake("no_width", "interp_param { height: 3 }", "2x2 pixels to 3x0"),
    ResizeMistake("zero_factor", "interp_param { shrink_factor: 0 }", "are 1 and 0"),
    ResizeMistake("pads", "interp_param { zoom_factor: 2 pad_end: 1 }", "can only crop"),
    ResizeMistake("crops_all", "interp_param { zoom_factor: 2 pad_end: -2 }", "0x0 pixels"),
};
LAYER_TESTS(Interp, kInterpCases);

BottomCase PoolingMask(const Values& positions) {
  return {.shape = {1, 1, 2, 2}, .values = positions, .gradient = false};
}

const LayerCase kUpsampleCases[] = {
    {.name = "repeats",
     .settings = "upsample_param { scale_h: 1 scale_w: 3 }",
     .bottoms = {kFourPixels},
     .expected = {{1, 1, 1, 4, 4, 4, 7, 7, 7, 16, 16, 16}}},
    {.name = "repeats_up_to_a_size",
     .settings = "upsample_param { upsample_h: 1 upsample_w: 5 }",
     .bottoms = {kFourPixels},
     .expected = {{1, 1, 1, 4, 4}}},
    {.name = "repeats_many_channels",
     .settings = "upsample_param { scale: 2 }",
     .bottoms = {{.shape = {2, 8, 3, 5}}},
     .sixteen_bit = true},
    {.name = "unpools",
     .bottoms = {kFourPixels, PoolingMask({5, 2, 12, -1})},
     .expected = {{0, 0, 4, 0, 0, 1, 0, 0, 0, 0, 0, 0, 7, 0, 0, 0}}},
    {.name = "unpools_to_an_odd_size",
     .settings = "upsample_param { pad_out_h: true pad_out_w: true }",
     .bottoms = {kFourPixels, PoolingMask({1, 5, 6, 8})},
     .expected = {{0, 1, 0, 0, 0, 4, 7, 0, 16}}},
    {.name = "the_last_value_for_a_position_counts",
     .settings = "upsample_param { upsample_h: 1 upsample_w: 3 }",
     .bottoms = {kFourPixels, PoolingMask({2, 0, 2, 0})},
     .expected = {{16, 0, 7}},
     .finite_differences = false},
    {.name = "unpools_many_channels",
     .bottoms = {{.shape = {2, 5, 3, 4}}, {.shape = {2, 5, 3, 4}, .classes = 48}},
     .finite_differences = false,
     .sixteen_bit = true},
    {.name = "position_beyond_the_top",
     .bottoms = {kFourPixels, PoolingMask({0, 1, 2, 16})},
     .error = "the mask holds 16, which is no position in the top's 4x4 image"},
    {.name = "mask_of_another_shape",
     .bottoms = {kFourPixels, {.shape = {1, 1, 4, 4}}},
     .error = "the mask is 1x1x4x4"},
    ResizeMistake("no_scale", "", "forks disagree on the default scale"),
    ResizeMistake("fraction", "upsample_param { scale: 1.5 }", "scale is 1.5"),
    ResizeMistake("half_a_scale", "upsample_param { scale_h: 2 }", "both scale_h and scale_w"),
    ResizeMistake("half_a_size", "upsample_param { upsample_h: 4 }", "must both be 1 or more"),
    ResizeMistake("odd_size_without_a_mask", "upsample_param { scale: 2 pad_out_h: true }",
                  "as a second bottom"),
};
LAYER_TESTS(Upsample, kUpsampleCases);

}  // namespace
}  // namespace caffe::testing
