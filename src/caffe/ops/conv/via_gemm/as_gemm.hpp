#pragma once

#include "caffe/ops/blas/gemm_problem.hpp"
#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops {

/// A call as the product result = A B.
struct CallAsGemm {
  GemmProblem problem;
  const Tensor& a;
  const Tensor& b;
};

/// Whether the operands of `problem` are plain matrices, in either layout.
bool IsMatrixProduct(const ConvProblem& problem);

/// For a call whose problem is a matrix product.
CallAsGemm AsGemm(const ConvCall& call);

}  // namespace caffe::ops
