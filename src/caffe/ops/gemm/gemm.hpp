// Plain matrix products: OpenBLAS on the host; on a device the convolution's algorithms, or the
// library that `CAFFE_GEMM` names.
#pragma once

#include "caffe/core/context.hpp"
#include "caffe/ops/blas/gemm_problem.hpp"

namespace caffe::ops {

/// The three matrices are `real`, and C overlaps neither of the others.
void Gemm(Context& ctx, const GemmProblem& problem, const Tensor& a, const Tensor& b,
          const Destination& c);

}  // namespace caffe::ops
