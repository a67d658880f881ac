// Convolution as products of spectra. docs/convolution.md describes the method.
#pragma once

#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops {

/// Its Refusal also speaks for the host.
const ConvAlgorithm& FftConvolution();

/// On the host: adds the sums to the row-major result, and ignores the epilogue.
void AddFftConvolution(const Context& ctx, const ConvCall& call);

}  // namespace caffe::ops
