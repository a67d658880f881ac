#include "caffe/ops/conv/host/conv_host.hpp"

#include <algorithm>

#include "caffe/core/transfer.hpp"
#include "caffe/ops/blas/blas.hpp"
#include "caffe/ops/conv/fft/fft.hpp"
#include "caffe/ops/conv/via_gemm/as_gemm.hpp"

namespace caffe::ops {
namespace {

/// Returns the name of the algorithm.
std::string_view SumOnHost(const Context& ctx, const ConvCall& call, bool add) {
  const ConvProblem& problem = call.problem;
  const SerialBlas serial;
  if (call.has_terms() && IsMatrixProduct(problem)) {
    const CallAsGemm gemm = AsGemm(call);
    WithRealType(call.result.type(), [&]<typename T>(T) {
      ParallelBlasGemm(gemm.problem, gemm.a.host<const T>().data(), gemm.b.host<const T>().data(),
                       call.result.host<T>().data(), add);
    });
    return "blas";
  }
  if (!add) Fill(ctx, call.result, 0);
  if (!call.has_terms()) return "none";
  if (ctx.engine == Engine::kFft) {
    AddFftConvolution(ctx, call);
    return "fft";
  }
  if (problem.groups > 1 && problem.groups == problem.in_channels) {
    AddDepthwiseConvolution(call);
    return "direct";
  }
  AddUnfoldedConvolution(ctx, call);
  return "im2col";
}

template <typename T>
void RectifyPlane(const Activation& activation, T* values, Index pixels) {
  const auto slope = static_cast<T>(activation.negative_slope);
  const auto ceiling = static_cast<T>(activation.ceiling);
#pragma omp simd
  for (Index i = 0; i < pixels; ++i) {
    const T value = values[i] * (values[i] > 0 ? 1 : slope);
    values[i] = value > ceiling ? ceiling : value;
  }
}

template <typename T>
void ApplyEpilogueOnHost(const Epilogue& epilogue, Index batch, Index channels,
                         std::span<T> result) {
  constexpr Index kLeastParallelCount = Index{1} << 15;
  const std::span scale = epilogue.scale.host<const T>();
  const std::span shift = epilogue.shift.host<const T>();
  const std::span residual = epilogue.residual.host<const T>();
  const bool rectifies = !epilogue.activation.is_identity();
  if (scale.empty() && shift.empty() && residual.empty() && !rectifies) return;

  const Index pixels = std::ssize(result) / (batch * channels);
#pragma omp parallel for if (std::ssize(result) >= kLeastParallelCount)
  for (Index plane = 0; plane < batch * channels; ++plane) {
    const T factor = scale.empty() ? 1 : scale[plane % channels];
    const T term = shift.empty() ? 0 : shift[plane % channels];
    T* values = result.data() + plane * pixels;
    const T* addends = residual.empty() ? nullptr : residual.data() + plane * pixels;
#pragma omp simd
    for (Index i = 0; i < pixels; ++i) values[i] = values[i] * factor + term;
    if (addends != nullptr) {
#pragma omp simd
      for (Index i = 0; i < pixels; ++i) values[i] += addends[i];
    }
    if (rectifies) RectifyPlane(epilogue.activation, values, pixels);
  }
}

}  // namespace

void ConvolveOnHost(Context& ctx, const ConvCall& call) {
  Epilogue rest = call.epilogue;
  const bool add = rest.Accumulates(call.result) && !rest.scale;
  if (add) {
    rest.residual = {};
  } else if (rest.Accumulates(call.result)) {
    rest.residual = ctx.AllocateLike(call.result);
    Transfer(ctx, call.result, rest.residual);
  }
  ctx.Note(SumOnHost(ctx, call, add), call.problem.flops());
  if (call.direction == ConvDirection::kWeightGradient) return;
  WithRealType(call.result.type(), [&]<typename T>(T) {
    ApplyEpilogueOnHost(rest, call.problem.batch, call.result_channels(), call.result.host<T>());
  });
}

}  // namespace caffe::ops
