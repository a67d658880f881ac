// Convolution on the host, over row-major tensors.
#pragma once

#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops {

/// Operands may be empty. `ctx.engine` is the one that ChooseEngine gave.
void ConvolveOnHost(Context& ctx, const ConvCall& call);

/// Adds the sums to the result, by im2col and BLAS. Ignores the epilogue.
void AddUnfoldedConvolution(const Context& ctx, const ConvCall& call);
/// The same by direct loops, for one input channel in each group.
void AddDepthwiseConvolution(const ConvCall& call);

}  // namespace caffe::ops
