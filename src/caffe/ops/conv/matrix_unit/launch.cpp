// The host's half of convolution.cl and batched.cl.
#include <algorithm>

#include "caffe/ops/conv/implicit_gemm/geometry.hpp"
#include "caffe/ops/conv/matrix_unit/plan.hpp"

namespace caffe::ops::matrix_unit {
namespace {

constexpr Kernel<Plain<GemmGeometry>, Divisor, Divisor, Index, In, In, GemmOutput, Out, Index>
    kUnitConvolution{"ops/conv/matrix_unit/convolution.cl", "matrix_unit_convolution"};
constexpr Kernel<Index, Index, Index, Divisor, Divisor, In, In, Out> kUnitProducts{
    "ops/conv/matrix_unit/batched.cl", "matrix_unit_products"};

/// A run of loader.clh, in an operand whose contiguous axis has `extent` elements.
Index RunOfOperand(const Tensor& operand, Index extent, bool is_across) {
  const Index widest = VectorWidth(extent, {operand});
  return is_across ? std::min<Index>(widest, 4) : widest;
}

/// Four or one, which keeps the programs few.
Index WidthOfResult(Index extent, std::initializer_list<In> tensors) {
  return VectorWidth(extent, tensors) >= 4 ? 4 : 1;
}

Specialization SpecializeConvolution(const ConvCall& call, const ImplicitGemm& gemm,
                                     const UnitPlan& plan) {
  const bool forward = call.direction == ConvDirection::kForward;
  const bool to_weights = call.direction == ConvDirection::kWeightGradient;
  const Index channels = gemm.geometry.channels.value;
  const Index dense_channels = gemm.geometry.dense_channels;
  const Index gathered = RunOfOperand(call.first, channels, to_weights);
  const Index dense = RunOfOperand(call.second, forward ? channels : dense_channels, !forward);
  const Epilogue& epilogue = call.epilogue;
  const Index width =
      WidthOfResult(to_weights ? channels : dense_channels,
                    {call.result, epilogue.scale, epilogue.shift, epilogue.residual});
  return gemm.Specialize(plan.Specialize(call.first.type()), false)
      .Define("ROWS_RUN", to_weights ? dense : gathered)
      .Define("COLUMNS_RUN", to_weights ? gathered : dense)
      .Define("WIDTH", width);
}

Specialization SpecializeBatch(const GemmProblem& problem, const Tensor& a, const Tensor& b,
                               const Tensor& c, const UnitPlan& plan) {
  const bool a_across = problem.transpose_a;
  const bool b_across = !problem.transpose_b;
  return plan.Specialize(c.type())
      .Define("ROWS_ACROSS", a_across ? 1 : 0)
      .Define("COLUMNS_ACROSS", b_across ? 1 : 0)
      .Define("ROWS_RUN", RunOfOperand(a, a_across ? problem.m : problem.k, a_across))
      .Define("COLUMNS_RUN", RunOfOperand(b, b_across ? problem.n : problem.k, b_across))
      .Define("WIDTH", WidthOfResult(problem.n, {c}));
}

}  // namespace

std::optional<std::string> RefusalOfConvolution(const Context& ctx, const ConvCall& call,
                                                const UnitPlan& plan) {
  return ctx.device()->Refusal(kUnitConvolution,
                               SpecializeConvolution(call, ImplicitGemm(call), plan), plan.items());
}

void LaunchConvolution(const Context& ctx, const ConvCall& call, const UnitPlan& plan) {
  const ImplicitGemm gemm(call);
  const Index row_tiles = CeilDiv(gemm.rows, plan.tile.rows);
  const Index column_tiles = CeilDiv(gemm.columns, plan.tile.columns);
  const GemmOutput output(ctx, call, plan.splits);
  const Tensor moments = output.AllocateMoments(ctx, row_tiles);
  ctx.Launch(kUnitConvolution, SpecializeConvolution(call, gemm, plan),
             Grid::Groups(row_tiles * column_tiles * gemm.products * plan.splits, plan.items()),
             gemm.geometry, column_tiles, row_tiles,
             RoundUp(CeilDiv(gemm.depth, plan.splits), StepOf(call.first.type())), call.first,
             call.second, output, moments, moments ? 1 : 0);
  output.Finish(ctx);
}

std::optional<std::string> RefusalOfBatch(const Context& ctx, const GemmProblem& problem,
                                          const Tensor& a, const Tensor& b, const Tensor& c,
                                          const UnitPlan& plan) {
  return ctx.device()->Refusal(kUnitProducts, SpecializeBatch(problem, a, b, c, plan),
                               plan.items());
}

void LaunchBatch(const Context& ctx, const GemmProblem& problem, const Tensor& a, const Tensor& b,
                 const Tensor& c, const UnitPlan& plan) {
  const Index batch = c.count() / (problem.m * problem.n);
  const Index row_tiles = CeilDiv(problem.m, plan.tile.rows);
  const Index column_tiles = CeilDiv(problem.n, plan.tile.columns);
  ctx.Launch(kUnitProducts, SpecializeBatch(problem, a, b, c, plan),
             Grid::Groups(batch * row_tiles * column_tiles, plan.items()), problem.m, problem.n,
             problem.k, row_tiles, column_tiles, a, b, c);
}

}  // namespace caffe::ops::matrix_unit
