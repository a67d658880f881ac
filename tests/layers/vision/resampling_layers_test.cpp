// Resize, GridSample, and windows with uneven padding.
#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

const LayerCase kResizeCases[] = {
    {.name = "linear",
     .settings = "resize_param { scale: 2 mode: LINEAR }",
     .bottoms = {{.shape = {2}, .values = {0, 4}}},
     .expected = {{0, 1, 3, 4}}},
    {.name = "shrinks_images",
     .settings = "resize_param { size: [3, 4] mode: CUBIC antialias: true }",
     .bottoms = {{.shape = {2, 4, 7, 9}}}},
    {.name = "three_axes",
     .settings = "resize_param { scale: [1.5, 2, 0.5] }",
     .bottoms = {{.shape = {1, 4, 2, 3, 4}}}},
    {.name = "no_target", .bottoms = {{.shape = {2}}}, .error = "exactly 2 bottom"},
};
LAYER_TESTS(Resize, kResizeCases);

const LayerCase kGridSampleCases[] = {
    {.name = "between_pixels_and_beyond",
     .settings = "grid_sample_param { align_corners: true }",
     .bottoms = {{.shape = {1, 1, 2, 2}, .values = {0, 4, 8, 12}},
                 {.shape = {1, 1, 2, 2}, .values = {0.5, 0, 2, 0}}},
     .expected = {{7, 4}}}};
LAYER_TESTS(GridSample, kGridSampleCases);

const LayerCase kUnevenPoolingCases[] = {
    {.name = "average_without_its_padding",
     .settings = "pooling_param { pool: AVE kernel_size: 3 pad: 1 count_pad: false }",
     .bottoms = {{.shape = {1, 1, 3}, .values = {2, 4, 9}}},
     .expected = {{3, 5, 6.5}}},
    {.name = "same_maximum",
     .settings = "pooling_param { kernel_size: 3 stride: 2 pad_mode: SAME_UPPER }",
     .bottoms = {{.shape = {2, 4, 6, 5}}}},
};
INSTANTIATE_TEST_SUITE_P(UnevenPooling, LayerTest,
                         ::testing::ValuesIn(CasesFor("Pooling", kUnevenPoolingCases)), CaseName);

const LayerCase kUnevenConvolutionCases[] = {
    {.name = "more_padding_before",
     .settings = "convolution_param { num_output: 1 kernel_size: 2 pad_mode: SAME_LOWER "
                 "weight_filler { value: 1 } }",
     .bottoms = {{.shape = {1, 1, 3}, .values = {1, 2, 4}}},
     .expected = {{1, 3, 6}}},
    {.name = "weights_from_a_bottom",
     .settings = "bottom: ['x', 'w'] top: 'y' convolution_param { num_output: 1 kernel_size: 2 "
                 "bias_term: false }",
     .bottoms = {{.shape = {1, 1, 3}, .values = {1, 2, 4}},
                 {.shape = {1, 1, 2}, .values = {10, 1}}},
     .expected = {{12, 24}}},
};
INSTANTIATE_TEST_SUITE_P(UnevenConvolution, LayerTest,
                         ::testing::ValuesIn(CasesFor("Convolution", kUnevenConvolutionCases)),
                         CaseName);

const LayerCase kLongerDeconvolutionCases[] = {
    {.name = "output_pad",
     .settings = "convolution_param { num_output: 1 kernel_size: 3 stride: 2 pad: 1 output_pad: 1 "
                 "weight_filler { value: 1 } }",
     .bottoms = {{.shape = {1, 1, 2}, .values = {1, 10}}},
     .expected = {{1, 11, 10, 10}}}};
INSTANTIATE_TEST_SUITE_P(UnevenDeconvolution, LayerTest,
                         ::testing::ValuesIn(CasesFor("Deconvolution", kLongerDeconvolutionCases)),
                         CaseName);

}  // namespace
}  // namespace caffe::testing
