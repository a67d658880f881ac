// Direct kernels for convolutions in which each output channel reads one input channel. They do
// too little arithmetic for a matrix product to pay, and aim at the speed of memory instead.
#pragma once

#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops {

/// For small filters with one output for each input channel: a work-item keeps its channels'
/// filters in registers, and loads each input of a tile of pixels once.
const ConvAlgorithm& TiledDepthwiseConvolution();

/// For any filter, stride, dilation and number of outputs for each input channel.
const ConvAlgorithm& GeneralDepthwiseConvolution();

}  // namespace caffe::ops
