// The INTEL_SPATIAL engine: direct and GEMM-like kernels that keep their tiles in registers, and
// share operands within sub-groups (runtime/sub_group.clh) instead of staging them.
#pragma once

#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops {

/// A variant is a SpatialPlan.
const ConvAlgorithm& SpatialConvolution();

}  // namespace caffe::ops
