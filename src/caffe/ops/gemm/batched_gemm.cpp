#include "caffe/ops/gemm/batched_gemm.hpp"

#include "caffe/core/parallel.hpp"
#include "caffe/core/transfer.hpp"
#include "caffe/ops/conv/matrix_unit/matrix_unit.hpp"
#include "caffe/ops/gemm/blas.hpp"
#include "caffe/ops/gemm/vector_gemm.hpp"

namespace caffe::ops {
namespace {

constexpr Kernel<Index, Index, Index, Index, Index, Divisor, Divisor, In, In, Out> kBatchedGemm{
    "ops/gemm/batched_gemm.cl", "batched_gemm"};

template <typename T>
void BatchedGemmOnHost(const GemmProblem& problem, Index batch, const T* a, const T* b, T* c) {
  constexpr Index kProductsInACycle = 16;
  const Index m = problem.m;
  const Index n = problem.n;
  const Index k = problem.k;
  const SerialBlas serial;
  if (batch < omp_get_max_threads()) {
    for (Index i = 0; i < batch; ++i) {
      ParallelBlasGemm(problem, a + i * m * k, b + i * k * n, c + i * m * n, false);
    }
    return;
  }
  ForEachRange(batch, CeilDiv(m * n * k, kProductsInACycle), [&](IndexRange range) {
    for (Index i = range.first; i < range.last; ++i) {
      BlasGemm<T>(problem, {a + i * m * k, problem.transpose_a ? m : k},
                  {b + i * k * n, problem.transpose_b ? k : n}, {c + i * m * n, n}, false);
    }
  });
}

void BatchedGemmInVectors(const Context& ctx, const GemmProblem& problem, Index batch,
                          const float* a, const float* b, float* c) {
  constexpr Index kProductsInACycle = 12;
  const Index m = problem.m;
  const Index n = problem.n;
  const Index k = problem.k;
  if (batch < omp_get_max_threads()) {
    for (Index i = 0; i < batch; ++i) {
      ParallelVectorGemm(ctx, problem, a + i * m * k, b + i * k * n, c + i * m * n, false);
    }
    return;
  }
  const Index threads = ThreadsFor(batch * m * n * k / kProductsInACycle);
  const std::vector<VectorGemm> gemms = VectorGemm::ForThreads(ctx, threads);
  ForEachPart(threads, [&](Index thread) {
    const IndexRange share = IndexRange{0, batch}.Part(thread, threads);
    for (Index i = share.first; i < share.last; ++i) {
      gemms[thread].Multiply(problem, {a + i * m * k, problem.transpose_a ? m : k},
                             {b + i * k * n, problem.transpose_b ? k : n}, {c + i * m * n, n},
                             false);
    }
  });
}

}  // namespace

void BatchedGemm(Context& ctx, const GemmProblem& problem, const Tensor& a, const Tensor& b,
                 const Tensor& c) {
  if (c.count() == 0 || problem.k == 0) return Fill(ctx, c, 0);
  const Index batch = c.count() / (problem.m * problem.n);
  ctx.Note("batched_gemm", 2.0 * static_cast<double>(c.count()) * static_cast<double>(problem.k));
  if (ctx.fast_host) {
    return BatchedGemmInVectors(ctx, problem, batch, a.host<const float>().data(),
                                b.host<const float>().data(), c.host<float>().data());
  }
  if (ctx.on_host()) {
    return WithRealType(c.type(), [&]<typename T>(T) {
      BatchedGemmOnHost(problem, batch, a.host<const T>().data(), b.host<const T>().data(),
                        c.host<T>().data());
    });
  }
  if (TryBatchedGemmOnUnit(ctx, problem, a, b, c)) return;
  const bool is_large = std::min(problem.m, problem.n) >= 64 && c.type() != DataType::kDouble;
  const Index side = is_large && ctx.device_info().max_group_size >= 256 ? 16 : 8;
  const Index row_tiles = CeilDiv(problem.m, 4 * side);
  const Index column_tiles = CeilDiv(problem.n, 4 * side);
  ctx.Launch(kBatchedGemm, Specialization(c.type()).Define("SIDE", side),
             Grid::Groups(batch * row_tiles * column_tiles, side * side), problem.m, problem.n,
             problem.k, problem.transpose_a ? 1 : 0, problem.transpose_b ? 1 : 0, row_tiles,
             column_tiles, a, b, c);
}

}  // namespace caffe::ops
