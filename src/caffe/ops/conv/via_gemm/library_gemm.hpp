// Other libraries' matrix products on a device.
#pragma once

#include "caffe/ops/conv/algorithm.hpp"
#include "caffe/ops/conv/via_gemm/as_gemm.hpp"

namespace caffe::ops {

/// Hands float and double matrix products to the library that `CAFFE_GEMM` names, if it names one.
/// Asking it anything throws ConfigError if this build has no such library.
const ConvAlgorithm& LibraryGemm();

/// Each enqueues c = A B, or c += A B. They exist in builds that have the library.
void EnqueueClblastGemm(const NativeHandles& handles, const CallAsGemm& gemm, const Destination& c);
void EnqueueViennaclGemm(const NativeHandles& handles, const CallAsGemm& gemm,
                         const Destination& c);

}  // namespace caffe::ops
