#include "caffe/ops/blas/blas.hpp"

#include <cblas.h>
#include <omp.h>

#include <algorithm>
#include <type_traits>

#include "caffe/base/integers.hpp"

namespace caffe::ops {

// A build of OpenBLAS on OpenMP is serial inside parallel regions by itself.
SerialBlas::SerialBlas()
    : threads_(openblas_get_parallel() == OPENBLAS_THREAD ? openblas_get_num_threads() : 1) {
  if (threads_ > 1) openblas_set_num_threads(1);
}

SerialBlas::~SerialBlas() {
  if (threads_ > 1) openblas_set_num_threads(threads_);
}

template <typename T>
void BlasGemm(const GemmProblem& problem, PitchedMatrix<const T> a, PitchedMatrix<const T> b,
              PitchedMatrix<T> c, bool add) {
  const auto call = [&](auto gemm) {
    const auto narrow = [](Index value) { return static_cast<blasint>(value); };
    gemm(CblasRowMajor, problem.transpose_a ? CblasTrans : CblasNoTrans,
         problem.transpose_b ? CblasTrans : CblasNoTrans, narrow(problem.m), narrow(problem.n),
         narrow(problem.k), 1, a.data, narrow(a.pitch), b.data, narrow(b.pitch), add ? 1 : 0,
         c.data, narrow(c.pitch));
  };
  if constexpr (std::is_same_v<T, float>) {
    call(cblas_sgemm);
  } else {
    call(cblas_dgemm);
  }
}

template <typename T>
void ParallelBlasGemm(const GemmProblem& problem, const T* a, const T* b, T* c, bool add) {
  constexpr Index kLeastProductsForAThread = Index{1} << 18;
  constexpr Index kStripeStep = 16;
  const Index a_pitch = problem.transpose_a ? problem.m : problem.k;
  const Index b_pitch = problem.transpose_b ? problem.k : problem.n;
  // Each thread takes a stripe of the longer side of C.
  const bool by_rows = problem.m >= problem.n;
  const Index side = by_rows ? problem.m : problem.n;
  const Index threads = std::clamp<Index>(
      problem.m * problem.n * problem.k / kLeastProductsForAThread, 1, omp_get_max_threads());
  const Index stripe = RoundUp(CeilDiv(side, threads), kStripeStep);
#pragma omp parallel for if (threads > 1)
  for (Index first = 0; first < side; first += stripe) {
    GemmProblem part = problem;
    (by_rows ? part.m : part.n) = std::min(stripe, side - first);
    const Index row = by_rows ? first : 0;
    const Index column = by_rows ? 0 : first;
    BlasGemm<T>(part, {a + row * (problem.transpose_a ? 1 : a_pitch), a_pitch},
                {b + column * (problem.transpose_b ? b_pitch : 1), b_pitch},
                {c + row * problem.n + column, problem.n}, add);
  }
}

template void BlasGemm(const GemmProblem&, PitchedMatrix<const float>, PitchedMatrix<const float>,
                       PitchedMatrix<float>, bool);
template void BlasGemm(const GemmProblem&, PitchedMatrix<const double>, PitchedMatrix<const double>,
                       PitchedMatrix<double>, bool);
template void ParallelBlasGemm(const GemmProblem&, const float*, const float*, float*, bool);
template void ParallelBlasGemm(const GemmProblem&, const double*, const double*, double*, bool);

}  // namespace caffe::ops
