#include "caffe/ops/conv/fast_host/fast_host.hpp"

#include <algorithm>
#include <array>

#include "caffe/core/transfer.hpp"
#include "caffe/ops/conv/engines.hpp"
#include "caffe/ops/conv/fast_host/bf16.hpp"
#include "caffe/ops/conv/fast_host/operands.hpp"
#include "caffe/ops/conv/host/conv_host.hpp"

namespace caffe::ops {
namespace {

/// Runs the plain host's `engine` on row-major copies of the images.
void ConvolveRowMajorCopies(Context& ctx, const ConvCall& call, Engine engine) {
  const auto row_major = [&](const Tensor& images, const Shape& shape) {
    return InFormat(ctx, images.Reshaped(shape, Layout::kChannelsLast), RowMajor(images.type()));
  };
  Context plain = ctx;
  plain.fast_host = false;
  plain.engine = engine;
  const Shape x = call.problem.input_shape();
  const Shape y = call.problem.output_shape();
  if (call.direction == ConvDirection::kWeightGradient) {
    return ConvolveOnHost(plain, {call.problem, call.direction, row_major(call.first, x),
                                  row_major(call.second, y), call.result, call.epilogue});
  }
  const bool is_forward = call.direction == ConvDirection::kForward;
  const Tensor result = ctx.Allocate(is_forward ? y : x, DataType::kFloat);
  ConvolveOnHost(plain, {call.problem,
                         call.direction,
                         row_major(call.first, is_forward ? x : y),
                         call.second,
                         result,
                         {}});
  const PlainSums sums(ctx, call);
  Transfer(ctx, result, sums.tensor().Reshaped(result.shape(), Layout::kChannelsLast));
  sums.Finish();
}

}  // namespace

std::span<const ConvAlgorithm* const> FastHostAlgorithms() {
  static const auto kAlgorithms = std::to_array<const ConvAlgorithm*>(
      {&HostSliding(), &HostDepthwise(), &HostSparseProduct(), &HostBf16(), &HostMatrixProduct(),
       &HostWinograd(), &HostDirect(), &HostPatchProduct(), &HostPhases()});
  return kAlgorithms;
}

void ConvolveOnFastHost(Context& ctx, const ConvCall& call) {
  Engine engine = ChooseEngine(ctx, call);
  // Prototxts ask for CAFFE in depthwise layers only to escape cuDNN, which was slow at them.
  if (engine == Engine::kCaffe && call.problem.groups > 1 && !HostDepthwise().Refusal(ctx, call)) {
    engine = Engine::kDefault;
  }
  if (engine != Engine::kDefault || !call.has_terms()) {
    return ConvolveRowMajorCopies(ctx, call, engine);
  }
  const auto is_chosen = [&](const ConvAlgorithm* algorithm) {
    return algorithm->MayBePreferred(ctx, call) && !algorithm->Refusal(ctx, call) &&
           algorithm->IsPreferred(ctx, call);
  };
  (*std::ranges::find_if(FastHostAlgorithms(), is_chosen))->Run(ctx, call);
}

}  // namespace caffe::ops
