#include "caffe/ops/gemm/batched_gemm.hpp"

#include "caffe/core/parallel.hpp"
#include "caffe/core/transfer.hpp"
#include "caffe/ops/blas/blas.hpp"
#include "caffe/ops/conv/matrix_unit/matrix_unit.hpp"
#include "caffe/ops/conv/via_gemm/vector_gemm.hpp"
#include "caffe/ops/gemm/warp/trial.hpp"

namespace caffe::ops {
namespace {

constexpr Kernel<Index, Index, Index, Index, Index, Divisor, Divisor, In, In, Out> kBatchedGemm{
    "ops/gemm/batched_gemm.cl", "batched_gemm"};
constexpr Kernel<Index, Index, Index, Divisor, Divisor, In, In, Out> kBatchedGemmByWarps{
    "ops/gemm/warp/batched.cl", "batched_gemm_by_warps"};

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

void BatchedGemmByTiles(const Context& ctx, const GemmProblem& problem, const Tensor& a,
                        const Tensor& b, const Tensor& c) {
  const Index batch = c.count() / (problem.m * problem.n);
  const bool is_large = std::min(problem.m, problem.n) >= 64 && c.type() != DataType::kDouble;
  const Index side = is_large && ctx.device_info().max_group_size >= 256 ? 16 : 8;
  const Index row_tiles = CeilDiv(problem.m, 4 * side);
  const Index column_tiles = CeilDiv(problem.n, 4 * side);
  ctx.Launch(kBatchedGemm, Specialization(c.type()).Define("SIDE", side),
             Grid::Groups(batch * row_tiles * column_tiles, side * side), problem.m, problem.n,
             problem.k, problem.transpose_a ? 1 : 0, problem.transpose_b ? 1 : 0, row_tiles,
             column_tiles, a, b, c);
}

/// One program of warp/batched.cl.
class BatchedUnitProgram {
 public:
  BatchedUnitProgram(tensor_core::MatrixUnit unit, const GemmProblem& problem, const Tensor& a,
                     const Tensor& b, const Tensor& c)
      : specialization_(SpecializeForUnit(unit, c.type())) {
    const auto [m, n, k, turns_a, turns_b] = problem;
    const auto fills = [](Index size) { return 4 * size >= 3 * RoundUp(size, 128); };
    side_ = fills(m) && fills(n) ? 128 : 64;
    const bool a_chunks = VectorWidth(turns_a ? m : k, {a}) == 8;
    const bool b_chunks = VectorWidth(turns_b ? k : n, {b}) == 8;
    const bool c_chunks = VectorWidth(n, {c}) == 8;
    specialization_.Define("BLOCKS", side_ / 32)
        .Define("TURNS_A", turns_a ? 1 : 0)
        .Define("TURNS_B", turns_b ? 1 : 0)
        .Define("A_CHUNKS", a_chunks ? 1 : 0)
        .Define("B_CHUNKS", b_chunks ? 1 : 0)
        .Define("C_CHUNKS", c_chunks ? 1 : 0);
    // Several tiles and turns of the ring, none of them full, in rows of whole chunks.
    sample_ = {136, 152, 168, turns_a, turns_b};
  }

  void Launch(const Context& ctx, const GemmProblem& problem, const Tensor& a, const Tensor& b,
              const Tensor& c) const {
    const Index row_tiles = CeilDiv(problem.m, side_);
    const Index column_tiles = CeilDiv(problem.n, side_);
    const Index batch = c.count() / (problem.m * problem.n);
    ctx.Launch(kBatchedGemmByWarps, specialization_,
               Grid::Groups(batch * row_tiles * column_tiles, 128), problem.m, problem.n, problem.k,
               row_tiles, column_tiles, a, b, c);
  }

  bool IsProved(const Context& ctx) const {
    return IsProvedOnWarpUnit(ctx, "batched_gemm mma", specialization_.type(),
                              specialization_.options(),
                              [program = *this](WarpTrial& trial) { program.Try(trial); });
  }

 private:
  void Try(WarpTrial& trial) const {
    const Tensor a = trial.Random({2, sample_.m, sample_.k});
    const Tensor b = trial.Random({2, sample_.k, sample_.n});
    const Tensor c = trial.Blank({2, sample_.m, sample_.n});
    const Tensor expected = trial.Blank(c.shape());
    Launch(trial.ctx(), sample_, a, b, c);
    BatchedGemmByTiles(trial.ctx(), sample_, a, b, expected);
    trial.Compare("the product", c, expected);
  }

  Specialization specialization_;
  Index side_;
  GemmProblem sample_;
};

}  // namespace

void BatchedGemmByWarps(const Context& ctx, tensor_core::MatrixUnit unit,
                        const GemmProblem& problem, const Tensor& a, const Tensor& b,
                        const Tensor& c) {
  BatchedUnitProgram(unit, problem, a, b, c).Launch(ctx, problem, a, b, c);
}

void BatchedGemm(Context& ctx, const GemmProblem& problem, const Tensor& a, const Tensor& b,
                 const Tensor& c) {
  if (c.count() == 0 || problem.k == 0) return Fill(ctx, c, 0);
  const double flops = 2.0 * static_cast<double>(c.count()) * static_cast<double>(problem.k);
  if (HasWarpUnit(ctx, c.type())) {
    const BatchedUnitProgram program(tensor_core::MatrixUnit::kMmaSync, problem, a, b, c);
    if (program.IsProved(ctx)) {
      ctx.Note("batched_gemm mma", flops);
      return program.Launch(ctx, problem, a, b, c);
    }
  }
  ctx.Note("batched_gemm", flops);
  if (!ctx.on_host()) {
    if (!TryBatchedGemmOnUnit(ctx, problem, a, b, c)) BatchedGemmByTiles(ctx, problem, a, b, c);
    return;
  }
  const Index batch = c.count() / (problem.m * problem.n);
  if (ctx.fast_host) {
    return BatchedGemmInVectors(ctx, problem, batch, a.host<const float>().data(),
                                b.host<const float>().data(), c.host<float>().data());
  }
  WithRealType(c.type(), [&]<typename T>(T) {
    BatchedGemmOnHost(problem, batch, a.host<const T>().data(), b.host<const T>().data(),
                      c.host<T>().data());
  });
}

}  // namespace caffe::ops
