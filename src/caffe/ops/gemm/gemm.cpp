// A matrix product is a convolution without spatial axes; the direction says what is transposed.
#include "caffe/ops/gemm/gemm.hpp"

#include "caffe/core/transfer.hpp"
#include "caffe/ops/blas/blas.hpp"
#include "caffe/ops/conv/conv.hpp"

namespace caffe::ops {
namespace {

/// No direction of a convolution transposes both operands.
void GemmOfTwoTransposes(Context& ctx, const GemmProblem& problem, const Tensor& a, const Tensor& b,
                         const Destination& c) {
  if (ctx.on_host()) {
    const SerialBlas serial;
    WithRealType(a.type(), [&]<typename T>(T) {
      ParallelBlasGemm(problem, a.host<const T>().data(), b.host<const T>().data(),
                       c.tensor.host<T>().data(), c.add);
    });
    return;
  }
  const Tensor plain_a =
      InFormat(ctx, a.Reshaped({1, problem.k, problem.m}), ChannelsLast(a.type()));
  Convolve(ctx, {problem.m, problem.k, problem.n}, plain_a, b, c.tensor,
           {.residual = c.add ? c.tensor : Tensor()});
}

}  // namespace

void Gemm(Context& ctx, const GemmProblem& problem, const Tensor& a, const Tensor& b,
          const Destination& c) {
  const auto [m, n, k, transpose_a, transpose_b] = problem;
  const Epilogue epilogue{.residual = c.add ? c.tensor : Tensor()};
  if (transpose_a && transpose_b && m * n * k > 0) {
    GemmOfTwoTransposes(ctx, problem, a, b, c);
  } else if (transpose_a) {
    ConvolveWeightGradient(ctx, {.batch = k, .in_channels = n, .out_channels = m}, b, a, c);
  } else if (transpose_b) {
    Convolve(ctx, {.batch = m, .in_channels = k, .out_channels = n}, a, b, c.tensor, epilogue);
  } else {
    ConvolveDataGradient(ctx, {.batch = m, .in_channels = n, .out_channels = k}, a, b, c.tensor,
                         epilogue);
  }
}

}  // namespace caffe::ops
