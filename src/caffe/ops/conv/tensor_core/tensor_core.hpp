#pragma once

#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops {

/// An implicit GEMM on NVIDIA's matrix units, for up to two spatial axes, in every precision.
const ConvAlgorithm& TensorCoreConvolution();

/// The same kernels with the unit emulated, for other devices. Only tests have a use for it.
const ConvAlgorithm& EmulatedTensorCoreConvolution();

}  // namespace caffe::ops
