// Convolution on the fast host: float images that are channels-last, and row-major weights.
#pragma once

#include <span>

#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops {

/// Takes the first of FastHostAlgorithms() that accepts the call and prefers it. Operands may be
/// empty.
void ConvolveOnFastHost(Context& ctx, const ConvCall& call);

/// Each takes a result with gaps. The last three, between them, accept every call.
std::span<const ConvAlgorithm* const> FastHostAlgorithms();

const ConvAlgorithm& HostSliding();
const ConvAlgorithm& HostDepthwise();
const ConvAlgorithm& HostSparseProduct();
const ConvAlgorithm& HostMatrixProduct();
const ConvAlgorithm& HostWinograd();
const ConvAlgorithm& HostDirect();
const ConvAlgorithm& HostPatchProduct();
const ConvAlgorithm& HostPhases();

}  // namespace caffe::ops
