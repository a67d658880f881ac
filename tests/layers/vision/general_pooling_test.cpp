// Pooling with dilation, and over other than two axes.
#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

const BottomCase kLineOfSeven{.shape = {1, 1, 7}, .values = {3, 1, 4, 1.5, 5, 9, 2}};
const BottomCase kTwelveVoxels{.shape = {1, 1, 2, 2, 3},
                               .values = {1, 5, 2, 7, 3, 9, 4, 8, 6, 0, 11, 10}};
const BottomCase kAwkwardVolume{.shape = {2, 3, 5, 9, 8}};

std::string AwkwardWindows(const std::string& method) {
  return "phase: TRAIN pooling_param { pool: " + method +
         " kernel_sizes: [2, 3, 3] strides: [3, 2, 4] pads: [0, 2, 1] dilation: [1, 3, 2] }";
}

const LayerCase kGeneralPoolingCases[] = {
    {.name = "volume_max_with_mask",
     .settings = "pooling_param { kernel_sizes: [2, 1, 2] }",
     .bottoms = {kTwelveVoxels},
     .tops = 2,
     .expected = {{8, 8, 11, 11}, {7, 7, 10, 10}}},
    {.name = "volume_average_rounds_up",
     .settings = "pooling_param { pool: AVE kernel_size: 2 stride: 2 }",
     .bottoms = {kTwelveVoxels},
     .expected = {{39.0 / 8, 27.0 / 4}}},
    {.name = "volume_global_average",
     .settings = "pooling_param { pool: AVE global_pooling: true }",
     .bottoms = {kTwelveVoxels},
     .expected = {{5.5}}},
    {.name = "dilated_line_max",
     .settings = "pooling_param { kernel_size: 3 dilation: 2 pad: 1 }",
     .bottoms = {kLineOfSeven},
     .tops = 2,
     .expected = {{1.5, 5, 9, 5, 9}, {3, 4, 5, 4, 5}}},
    // The last window reads 5, 7 and 9: an input, the padding and the overhang.
    {.name = "dilated_average_counts_padding_but_not_overhang",
     .settings = "pooling_param { pool: AVE kernel_size: 3 dilation: 2 pad: 1 stride: 3 }",
     .bottoms = {kLineOfSeven},
     .expected = {{2.5 / 3, 11.0 / 3, 9.0 / 2}}},
    {.name = "taps_straddle_the_image",
     .settings = "pooling_param { kernel_size: 2 dilation: 2 pad: 1 }",
     .bottoms = {{.shape = {1, 1, 1}, .values = {-4}}},
     .tops = 2,
     .expected = {{0}, {-1}}},
    {.name = "only_a_padded_axis_drops_its_last_window",
     .settings = "pooling_param { kernel_sizes: [1, 2] strides: [2, 3] pads: [0, 1] }",
     .bottoms = {{.shape = {1, 1, 2, 2}, .values = {1, 2, 3, 4}}},
     .expected = {{1, 0}}},
    {.name = "pad_w_drops_the_last_row_too",
     .settings = "pooling_param { kernel_h: 1 kernel_w: 2 strides: [2, 3] pad_h: 0 pad_w: 1 }",
     .bottoms = {{.shape = {1, 1, 2, 2}, .values = {1, 2, 3, 4}}},
     .expected = {{1}}},
    {.name = "channels_on_the_last_axis_but_one",
     .settings = "pooling_param { kernel_size: 2 axis: -2 }",
     .bottoms = {kTwelveVoxels},
     .tops = 2,
     .expected = {{5, 5, 7, 9, 8, 8, 11, 11}, {1, 1, 0, 2, 1, 1, 1, 1}}},
    {.name = "channels_on_axis_zero",
     .settings = "pooling_param { kernel_size: 2 axis: 0 }",
     .bottoms = {{.shape = {3, 4, 3, 5}}}},
    {.name = "strided_kernel",
     .settings = "pooling_param { kernel_size: 2 dilation: 4 }",
     .bottoms = {{.shape = {2, 8, 7, 10}}},
     .sixteen_bit = true},
    {.name = "small_windows_that_overlap_and_skip",
     .settings = "pooling_param { kernel_sizes: [3, 1, 2] strides: [2, 3, 1] pads: [1, 0, 1] }",
     .bottoms = {kAwkwardVolume},
     .tops = 2,
     .finite_differences = false},
    {.name = "small_windows_that_skip",
     .settings = "pooling_param { pool: AVE kernel_sizes: [2, 3, 2] strides: [3, 3, 2] pad: 1 }",
     .bottoms = {kAwkwardVolume}},
    {.name = "awkward_max",
     .settings = AwkwardWindows("MAX"),
     .bottoms = {kAwkwardVolume},
     .tops = 2},
    {.name = "awkward_average", .settings = AwkwardWindows("AVE"), .bottoms = {kAwkwardVolume}},
    {.name = "awkward_stochastic",
     .settings = AwkwardWindows("STOCHASTIC"),
     .bottoms = {{.shape = kAwkwardVolume.shape, .low = 0}}},
    {.name = "two_sizes_for_three_axes",
     .settings = "pooling_param { kernel_sizes: [2, 2] }",
     .bottoms = {kTwelveVoxels},
     .error = "kernel_size is given 2 times for 3 spatial axes"},
    {.name = "rows_and_columns_of_a_volume",
     .settings = "pooling_param { kernel_h: 2 kernel_w: 2 }",
     .bottoms = {kTwelveVoxels},
     .error = "need 2 spatial axes, but the bottom has 3"},
    {.name = "single_and_list",
     .settings = "pooling_param { kernel_size: 2 stride: 1 strides: 1 }",
     .bottoms = {kTwelveVoxels},
     .error = "either stride or strides"},
    {.name = "zero_dilation",
     .settings = "pooling_param { kernel_size: 2 dilation: 0 }",
     .bottoms = {kLineOfSeven},
     .error = "dilation is 0"},
    {.name = "dilated_beyond_the_image",
     .settings = "pooling_param { kernel_size: 3 dilation: 4 }",
     .bottoms = {kLineOfSeven},
     .error = "kernel (9) does not fit"},
};
INSTANTIATE_TEST_SUITE_P(GeneralPooling, LayerTest,
                         ::testing::ValuesIn(CasesFor("Pooling", kGeneralPoolingCases)), CaseName);

}  // namespace
}  // namespace caffe::testing
