// Forward convolutions and inner products in bfloat16. Tensors stay float: the weights are rounded
// to bfloat16 as they are packed, and the patches as they are gathered.
#pragma once

#include "caffe/ops/amx/amx.hpp"
#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops {

/// Accepts forward calls in the precision bf16, and prefers those of inference. It runs on AMX, or
/// else on AVX-512 BF16.
const ConvAlgorithm& HostBf16();

/// What it runs, with any unit.
void ConvolveInBf16(const Context& ctx, const amx::Unit& unit, const ConvCall& call);

}  // namespace caffe::ops
