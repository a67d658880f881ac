// The portable algorithms: convolution as one matrix product over the whole batch, whose unfolded
// operand is gathered as it is needed. They take any problem of up to kMaxGemmAxes spatial axes.
#pragma once

#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops {

/// For GPUs: work-groups share tiles through local memory.
/// A variant is a GemmPlan.
const ConvAlgorithm& TiledImplicitGemm();

/// The same kernel with its products in half, forward, for GPUs whose local memory is main memory.
const ConvAlgorithm& PackedGemm();

/// For CPU devices: work-items work alone, on wide vectors. One program for each direction and
/// type.
const ConvAlgorithm& CpuImplicitGemm();

}  // namespace caffe::ops
