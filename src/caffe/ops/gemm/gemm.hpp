// Plain matrix products: OpenBLAS on the host; on a device the convolution's algorithms, or the
// library that `CAFFE_GEMM` names.
#pragma once

#include "caffe/core/context.hpp"

namespace caffe::ops {

/// C (m x n) = A (m x k) B (k x n). Matrices are dense and row-major; only their counts are
/// checked.
struct GemmProblem {
  Index m = 0;
  Index n = 0;
  Index k = 0;
  bool transpose_a = false;  ///< A is stored as k x m.
  bool transpose_b = false;  ///< B is stored as n x k.
};

/// The three matrices are `real`, and C overlaps neither of the others.
void Gemm(Context& ctx, const GemmProblem& problem, const Tensor& a, const Tensor& b,
          const Destination& c);

}  // namespace caffe::ops
