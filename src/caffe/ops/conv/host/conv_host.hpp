// Convolution on the host, over row-major tensors.
#pragma once

#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops {

/// Operands may be empty.
void ConvolveOnHost(Context& ctx, const ConvCall& call);

/// The two ways to the sums. Each adds them to the result, and ignores the epilogue.
void AddUnfoldedConvolution(const Context& ctx, const ConvCall& call);
/// For one input channel in each group.
void AddDepthwiseConvolution(const ConvCall& call);

}  // namespace caffe::ops
