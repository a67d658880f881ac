#pragma once

#include "caffe/ops/gemm/gemm.hpp"

namespace caffe::ops {

/// C[i] = A[i] B[i], for as many matrices as C has. The tensors are row-major, and of one type.
void BatchedGemm(Context& ctx, const GemmProblem& problem, const Tensor& a, const Tensor& b,
                 const Tensor& c);

}  // namespace caffe::ops
