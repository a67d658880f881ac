// OpenBLAS, for host ops. They spread their work with OpenMP, and each thread calls a serial BLAS.
#pragma once

#include "caffe/ops/blas/gemm_problem.hpp"

namespace caffe::ops {

/// A row-major matrix whose rows lie `pitch` elements apart.
template <typename T>
struct PitchedMatrix {
  T* data;
  Index pitch;
};

/// Keeps OpenBLAS's own threads, which would spin against OpenMP's, idle for as long as it lives.
class SerialBlas {
 public:
  SerialBlas();
  SerialBlas(const SerialBlas&) = delete;
  SerialBlas& operator=(const SerialBlas&) = delete;
  ~SerialBlas();

 private:
  int threads_;
};

/// C = A B, or C += A B, on the calling thread. A SerialBlas must be alive.
template <typename T>
void BlasGemm(const GemmProblem& problem, PitchedMatrix<const T> a, PitchedMatrix<const T> b,
              PitchedMatrix<T> c, bool add);

/// The same for dense matrices, on every OpenMP thread.
template <typename T>
void ParallelBlasGemm(const GemmProblem& problem, const T* a, const T* b, T* c, bool add);

}  // namespace caffe::ops
