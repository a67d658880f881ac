#pragma once

#include "caffe/ops/conv/tensor_core/matrix_unit.hpp"
#include "caffe/ops/gemm/gemm.hpp"

namespace caffe::ops {

/// C[i] = A[i] B[i], for as many matrices as C has. The tensors are row-major, and of one type.
void BatchedGemm(Context& ctx, const GemmProblem& problem, const Tensor& a, const Tensor& b,
                 const Tensor& c);

/// The same on a given unit, without a proof, for tensors of 16 bits that are not empty.
void BatchedGemmByWarps(const Context& ctx, tensor_core::MatrixUnit unit,
                        const GemmProblem& problem, const Tensor& a, const Tensor& b,
                        const Tensor& c);

}  // namespace caffe::ops
