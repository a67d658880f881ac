// Matrix products of floats in the fast host's own loops, for operands that are used only once.
#pragma once

#include <vector>

#include "caffe/core/context.hpp"
#include "caffe/ops/blas/gemm_problem.hpp"
#include "caffe/ops/simd/kernels.hpp"

namespace caffe::ops {

/// Copies B a block at a time to scratch memory that stays in the second cache. One thread uses it.
class VectorGemm {
 public:
  explicit VectorGemm(const Context& ctx);
  static std::vector<VectorGemm> ForThreads(const Context& ctx, Index threads);

  /// C = A B, or C += A B. The depth is not 0.
  void Multiply(const GemmProblem& problem, simd::Rows<const float> a, simd::Rows<const float> b,
                simd::Rows<float> c, bool add) const;

 private:
  /// `problem` is that of the block.
  void MultiplyBlock(const GemmProblem& problem, simd::Rows<const float> a,
                     simd::Rows<const float> b, const simd::Output& output) const;

  const simd::Kernels& kernels_ = simd::ActiveKernels();
  Tensor scratch_;
};

/// The same for dense matrices, on as many threads as pay.
void ParallelVectorGemm(const Context& ctx, const GemmProblem& problem, const float* a,
                        const float* b, float* c, bool add);

}  // namespace caffe::ops
