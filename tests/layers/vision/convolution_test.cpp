// Convolution, Deconvolution, InnerProduct and Im2col. tests/ops/conv_test.cpp has the hard shapes.
#include "support/layer_test.hpp"

namespace caffe::testing {
namespace {

/// Weights of 2 and a bias of 1.
std::string WithConstants(const std::string& block, const std::string& fields) {
  return block + " { " + fields + " weight_filler { value: 2 } bias_filler { value: 1 } }";
}

std::string WithGaussians(const std::string& block, const std::string& fields) {
  return block + " { " + fields +
         " weight_filler { type: 'gaussian' } bias_filler { type: 'gaussian' } }";
}

std::string ConvSettings(const std::string& fields) {
  return WithGaussians("convolution_param", fields);
}

LayerCase ConvMistake(const std::string& name, const std::string& fields,
                      const std::string& error) {
  return {.name = name,
          .settings = ConvSettings(fields),
          .bottoms = {{.shape = {1, 4, 5, 5}}},
          .error = error};
}

const LayerCase kConvolutionCases[] = {
    {.name = "sums_windows",
     .settings = WithConstants("convolution_param", "num_output: 1 kernel_size: 2"),
     .bottoms = {{.shape = {1, 1, 2, 3}, .values = {1, 2, 3, 4, 5, 6}}},
     .expected = {{25, 33}}},
    {.name = "pads_and_strides",
     .settings =
         WithConstants("convolution_param", "num_output: 1 kernel_size: 3 pad: 1 stride: 2"),
     .bottoms = {{.shape = {1, 1, 4}, .values = {1, 2, 3, 4}}},
     .expected = {{7, 19}}},
    {.name = "groups_and_dilation",
     .settings = ConvSettings("num_output: 6 kernel_size: 3 pad: 2 dilation: 2 group: 2"),
     .bottoms = {{.shape = {2, 4, 5, 4}}},
     .sixteen_bit = true},
    {.name = "height_and_width",
     .settings = ConvSettings("num_output: 3 kernel_h: 1 kernel_w: 3 stride_h: 2 stride_w: 1 "
                              "pad_w: 1 bias_term: false engine: LIBDNN"),
     .bottoms = {{.shape = {2, 2, 5, 4}}}},
    {.name = "two_bottoms",
     .settings = ConvSettings("num_output: 3 kernel_size: 2"),
     .bottoms = {{.shape = {1, 2, 3, 4}}, {.shape = {1, 2, 3, 4}}},
     .tops = 2},
    {.name = "channels_on_axis_two",
     .settings = ConvSettings("num_output: 3 kernel_size: 2 axis: 2"),
     .bottoms = {{.shape = {2, 3, 2, 3, 4}}}},
    {.name = "no_batch_axis",
     .settings = ConvSettings("num_output: 3 kernel_size: 2 axis: 0"),
     .bottoms = {{.shape = {2, 3, 4}}}},
    {.name = "empty_batch",
     .settings = ConvSettings("num_output: 3 kernel_size: 2"),
     .bottoms = {{.shape = {0, 2, 3, 4}}}},
    {.name = "unequal_bottoms",
     .settings = ConvSettings("num_output: 3 kernel_size: 2"),
     .bottoms = {{.shape = {1, 2, 3, 4}}, {.shape = {1, 2, 4, 4}}},
     .tops = 2,
     .error = "all must have one shape"},
    ConvMistake("no_outputs", "kernel_size: 3", "num_output of at least 1"),
    ConvMistake("no_kernel", "num_output: 2", "kernel_size is given 0 times"),
    ConvMistake("half_a_kernel", "num_output: 2 kernel_h: 3", "kernel_size is 3x0"),
    ConvMistake("two_kernels", "num_output: 2 kernel_size: 3 kernel_h: 3", "Keep one"),
    ConvMistake("large_kernel", "num_output: 2 kernel_size: 4 dilation: 2", "spans 7 pixels"),
    ConvMistake("zero_stride", "num_output: 2 kernel_size: 3 stride: 0", "stride is 0x0"),
    ConvMistake("three_pads", "num_output: 2 kernel_size: 3 pad: [1, 1, 1]",
                "pad is given 3 times"),
    ConvMistake("group_of_inputs", "num_output: 3 kernel_size: 3 group: 3", "has 4 channels"),
    ConvMistake("group_of_outputs", "num_output: 3 kernel_size: 3 group: 2", "num_output (3)"),
};
LAYER_TESTS(Convolution, kConvolutionCases);

const LayerCase kDeconvolutionCases[] = {
    {.name = "spreads_pixels",
     .settings = WithConstants("convolution_param", "num_output: 1 kernel_size: 3 stride: 2"),
     .bottoms = {{.shape = {1, 1, 2}, .values = {1, 10}}},
     .expected = {{3, 3, 23, 21, 21}}},
    {.name = "upsamples_in_groups",
     .settings = ConvSettings("num_output: 6 kernel_size: 4 stride: 2 pad: 1 group: 2"),
     .bottoms = {{.shape = {2, 4, 3, 2}}},
     .sixteen_bit = true},
    {.name = "channels_on_axis_two",
     .settings = ConvSettings("num_output: 3 kernel_size: 2 axis: 2"),
     .bottoms = {{.shape = {2, 2, 2, 3}}}},
    ConvMistake("padded_away", "num_output: 2 kernel_size: 1 pad: 3", "leaves no pixels"),
};
LAYER_TESTS(Deconvolution, kDeconvolutionCases);

const LayerCase kInnerProductCases[] = {
    {.name = "sums_rows",
     .settings = WithConstants("inner_product_param", "num_output: 2"),
     .bottoms = {{.shape = {2, 3}, .values = {1, 2, 3, 4, 5, 6}}},
     .expected = {{13, 13, 31, 31}}},
    {.name = "flattens_images",
     .settings = WithGaussians("inner_product_param", "num_output: 5"),
     .bottoms = {{.shape = {3, 4, 2, 3}}},
     .sixteen_bit = true},
    {.name = "transposed_from_axis_two",
     .settings = WithGaussians("inner_product_param", "num_output: 5 axis: 2 transpose: true"),
     .bottoms = {{.shape = {3, 4, 2, 3}}}},
    {.name = "from_axis_zero",
     .settings = WithGaussians("inner_product_param", "num_output: 5 axis: 0 bias_term: false"),
     .bottoms = {{.shape = {3, 4}}}},
    {.name = "a_bias_without_bias_term",
     .settings = "inner_product_param { num_output: 1 bias_term: false } "
                 "blobs { shape { dim: [1, 1] } data: 2 } blobs { shape { dim: 1 } data: 7 }",
     .bottoms = {{.shape = {3, 1}}},
     .error = "given 2 parameter blobs, but its settings call for 1"},
    {.name = "no_outputs", .bottoms = {{.shape = {3, 4}}}, .error = "num_output of at least 1"},
};
LAYER_TESTS(InnerProduct, kInnerProductCases);

const LayerCase kIm2colCases[] = {
    {.name = "unfolds_with_padding",
     .settings = "convolution_param { kernel_size: 2 pad: 1 stride: 2 }",
     .bottoms = {{.shape = {1, 2, 3}, .values = {1, 2, 3, 4, 5, 6}}},
     .expected = {{0, 2, 1, 3, 0, 5, 4, 6}}},
    {.name = "three_axes",
     .settings =
         "convolution_param { kernel_size: [2, 3, 1] stride: [1, 2, 2] pad: 1 dilation: 2 }",
     .bottoms = {{.shape = {2, 2, 3, 5, 4}}}},
};
LAYER_TESTS(Im2col, kIm2colCases);

}  // namespace
}  // namespace caffe::testing
