// Convolutions and batched products on the units of units.hpp. Nothing runs on a unit before its
// tile has proved itself on that device and driver (tuning/proof.hpp).
#pragma once

#include "caffe/ops/blas/gemm_problem.hpp"
#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops {

/// An implicit GEMM for any geometry. A variant is a UnitPlan.
const ConvAlgorithm& MatrixUnitConvolution();

/// Does BatchedGemm, on tensors that are not empty, if the device has a unit that is worth using
/// for it. Returns whether it did.
bool TryBatchedGemmOnUnit(const Context& ctx, const GemmProblem& problem, const Tensor& a,
                          const Tensor& b, const Tensor& c);

}  // namespace caffe::ops
