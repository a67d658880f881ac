// Convolution on NVIDIA's matrix units, for up to three spatial axes. Each algorithm has a twin
// that runs the same kernels with the unit emulated, on other devices. Only tests have a use for
// those.
#pragma once

#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops {

/// An implicit GEMM that gathers each tap's pixels anew: any geometry, in every precision.
const ConvAlgorithm& TensorCoreConvolution();
const ConvAlgorithm& EmulatedTensorCoreConvolution();

/// The clock cycles that it expects to take for a call that it accepts.
double TensorCoreCycles(const Context& ctx, const ConvCall& call);

/// Copies the pixels under a tile once for all taps: for Hopper, in 16 bits.
const ConvAlgorithm& HaloConvolution();
const ConvAlgorithm& EmulatedHaloConvolution();

/// The same for halos, on Hopper and in 16 bits. Infinite for a call that they do not take.
double HaloCycles(const Context& ctx, const ConvCall& call);

/// Leaves all copies to Hopper's tensor memory accelerator: in 16 bits, on up to two axes.
const ConvAlgorithm& TmaConvolution();
const ConvAlgorithm& EmulatedTmaConvolution();

}  // namespace caffe::ops
