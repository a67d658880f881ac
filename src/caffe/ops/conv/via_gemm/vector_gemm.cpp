#include "caffe/ops/conv/via_gemm/vector_gemm.hpp"

#include <algorithm>
#include <vector>

#include "caffe/core/transpose.hpp"
#include "caffe/ops/conv/fast_host/operands.hpp"

namespace caffe::ops {
namespace {

constexpr Index kGemmBlockRows = 10 * simd::kTileRows;
constexpr Index kGemmBlockDepth = 256;
/// The floats in a block of B.
constexpr Index kGemmBlockSize = 32768;
/// Those of a block of A, and room for the panel that is fetched beyond B's last.
constexpr Index kGemmSpareSize = kGemmBlockRows * kGemmBlockDepth;
/// With no more rows than this, transposing B would take longer than the products.
constexpr Index kMostRowsForDots = 24;

/// The part of a matrix from a row and a column on, which a transposed one has the other way round.
simd::Rows<const float> CornerOfMatrix(simd::Rows<const float> matrix, bool is_transposed,
                                       Index row, Index column) {
  return is_transposed ? matrix.From(column, row) : matrix.From(row, column);
}

}  // namespace

VectorGemm::VectorGemm(const Context& ctx)
    : scratch_(ctx.Allocate({kGemmBlockSize + kGemmSpareSize}, DataType::kFloat)) {}

std::vector<VectorGemm> VectorGemm::ForThreads(const Context& ctx, Index threads) {
  std::vector<VectorGemm> gemms;
  gemms.reserve(threads);
  for (Index thread = 0; thread < threads; ++thread) gemms.emplace_back(ctx);
  return gemms;
}

void VectorGemm::Multiply(const GemmProblem& problem, simd::Rows<const float> a,
                          simd::Rows<const float> b, simd::Rows<float> c, bool add) const {
  const auto [m, n, k, transpose_a, transpose_b] = problem;
  if (transpose_b && !transpose_a && m <= kMostRowsForDots && k >= kGemmBlockDepth) {
    return kernels_.dot_rows({a, m, b, n, k}, c, add);
  }
  // A block is long in the direction in which B lies.
  const Index depth = CeilDiv(k, CeilDiv(k, kGemmBlockDepth / (transpose_b ? 1 : 2)));
  const Index width = kGemmBlockSize / depth / kernels_.panel * kernels_.panel;
  for (Index column = 0; column < n; column += width) {
    for (Index first = 0; first < k; first += depth) {
      simd::Output output{.result = c.From(0, column)};
      if (add || first > 0) output.residual = {output.result.data, c.pitch};
      MultiplyBlock(
          {m, std::min(width, n - column), std::min(depth, k - first), transpose_a, transpose_b},
          CornerOfMatrix(a, transpose_a, 0, first), CornerOfMatrix(b, transpose_b, first, column),
          output);
    }
  }
}

void VectorGemm::MultiplyBlock(const GemmProblem& problem, simd::Rows<const float> a,
                               simd::Rows<const float> b, const simd::Output& output) const {
  const Index panel = kernels_.panel;
  const Index depth = problem.k;
  float* const panels = FloatsOf(scratch_);
  if (problem.transpose_b) {
    for (Index column = 0; column < problem.n; column += panel) {
      const Index columns = std::min(panel, problem.n - column);
      if (columns < panel) std::fill_n(panels + column * depth, panel * depth, 0.0F);
      TransposeMatrix(columns, depth, b[column], b.pitch, panels + column * depth, panel);
    }
  } else {
    kernels_.pack_panels(b, depth, problem.n, panels);
  }
  const Index one_run[] = {0};
  ForEachBlock({0, problem.m}, kGemmBlockRows, [&](IndexRange rows) {
    simd::Rows<const float> block = CornerOfMatrix(a, problem.transpose_a, rows.first, 0);
    if (problem.transpose_a) {
      TransposeMatrix(depth, rows.size(), block.data, block.pitch, panels + kGemmBlockSize, depth);
      block = {panels + kGemmBlockSize, depth};
    }
    kernels_.multiply({.a = block.data,
                       .row_pitch = block.pitch,
                       .rows = rows.size(),
                       .run_offsets = one_run,
                       .run_length = depth,
                       .b = {panels, panel},
                       .columns = problem.n,
                       .panel_pitch = panel * depth},
                      output.From(rows.first, 0));
  });
}

void ParallelVectorGemm(const Context& ctx, const GemmProblem& problem, const float* a,
                        // NOLINTNEXTLINE(readability-non-const-parameter): Rows writes it.
                        const float* b, float* c, bool add) {
  constexpr Index kProductsInACycle = 12;
  const Index size_of_b = problem.n * problem.k;
  const ProductGrid grid(problem.m, problem.n,
                         ThreadsFor(problem.m * size_of_b / kProductsInACycle + size_of_b / 2));
  const std::vector<VectorGemm> gemms = VectorGemm::ForThreads(ctx, grid.parts());
  const simd::Rows<const float> left{a, problem.transpose_a ? problem.m : problem.k};
  const simd::Rows<const float> right{b, problem.transpose_b ? problem.k : problem.n};
  const simd::Rows<float> result{c, problem.n};
  ForEachPart(grid.parts(), [&](Index part) {
    const IndexRange rows = grid.rows(part);
    const IndexRange columns = grid.columns(part);
    if (rows.size() <= 0 || columns.size() <= 0) return;
    gemms[part].Multiply(
        {rows.size(), columns.size(), problem.k, problem.transpose_a, problem.transpose_b},
        CornerOfMatrix(left, problem.transpose_a, rows.first, 0),
        CornerOfMatrix(right, problem.transpose_b, 0, columns.first),
        result.From(rows.first, columns.first), add);
  });
}

}  // namespace caffe::ops
