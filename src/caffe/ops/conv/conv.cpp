#include "caffe/ops/conv/conv.hpp"

#include <utility>

#include "caffe/base/error.hpp"
#include "caffe/core/transfer.hpp"
#include "caffe/ops/conv/engines.hpp"
#include "caffe/ops/conv/fast_host/fast_host.hpp"
#include "caffe/ops/conv/host/conv_host.hpp"
#include "caffe/ops/conv/short_launches.hpp"
#include "caffe/ops/conv/split_sum.hpp"
#include "caffe/ops/conv/tuning/tuner.hpp"

namespace caffe::ops {
namespace {

void CheckConvOperand(const ConvProblem& problem, const Tensor& operand, const Shape& shape) {
  if (operand.count() != shape.count()) {
    throw ConfigError("the convolution {} needs an operand of shape {}, but was given {}",
                      problem.ToString(), shape, operand.shape());
  }
}

/// The usual case, which is seen without making any shape.
bool HasImageShapes(const ConvProblem& problem, const Shape& x, const Shape& w, const Shape& y) {
  const int rank = 2 + static_cast<int>(problem.axes.size());
  if (x.rank() != rank || w.rank() != rank || y.rank() != rank) return false;
  for (int i = 2; i < rank; ++i) {
    const ConvAxis& axis = problem.axes[i - 2];
    if (x[i] != axis.input || w[i] != axis.kernel || y[i] != axis.output()) return false;
  }
  return x[0] == problem.batch && x[1] == problem.in_channels && w[0] == problem.out_channels &&
         w[1] == problem.in_channels / problem.groups && y[0] == problem.batch &&
         y[1] == problem.out_channels;
}

void CheckConvOperands(const ConvCall& call) {
  const ConvProblem& problem = call.problem;
  const bool writes_x = call.direction == ConvDirection::kDataGradient;
  const bool writes_w = call.direction == ConvDirection::kWeightGradient;
  const Tensor& y = writes_x ? call.first : writes_w ? call.second : call.result;
  const Tensor& x = writes_x ? call.result : call.first;
  const Tensor& w = writes_w ? call.result : call.second;
  if (HasImageShapes(problem, x.shape(), w.shape(), y.shape())) return;
  CheckConvOperand(problem, x, problem.input_shape());
  CheckConvOperand(problem, w, problem.weight_shape());
  CheckConvOperand(problem, y, problem.output_shape());
}

void RunOnPlainHost(const Context& ctx, const ConvCall& call) {
  Context chosen = ctx;
  chosen.engine = ChooseEngine(ctx, call);
  ConvolveOnHost(chosen, call);
}

void RunWholeOnDevice(Context& ctx, ConvCall call) {
  const std::shared_ptr<const TunedConvolution> tuned = FindTunedConvolution(ctx, call);
  if (tuned != nullptr) call.variant = tuned->variant;
  RunConvAlgorithm(ctx, tuned != nullptr ? *tuned->algorithm : ChooseConvAlgorithm(ctx, call),
                   call);
}

void RunOnDevice(Context& ctx, const ConvCall& call) {
  const Index samples = SamplesOfAShortLaunch(ctx.device_info(), call.problem);
  if (samples == call.problem.batch) return RunWholeOnDevice(ctx, call);
  RunByPartsOfBatch(ctx, call, samples, [&](const ConvCall& part) { RunWholeOnDevice(ctx, part); });
}

void RunThenActivate(Context& ctx, const ConvCall& call) {
  Epilogue linear = call.epilogue;
  const Epilogue rest{.activation = std::exchange(linear.activation, {})};
  RunConvolution(ctx, {call.problem, call.direction, call.first, call.second, call.result, linear,
                       call.variant, call.cache});
  ApplyEpilogue(ctx, rest, call.result, call.result);
}

}  // namespace

void RunConvolution(Context& ctx, const ConvCall& call) {
  CheckConvOperands(call);
  if (call.result.count() == 0) return;
  if (!call.epilogue.activation.runs_in_kernels(ctx)) {
    RunThenActivate(ctx, call);
  } else if (ctx.on_plain_host()) {
    RunOnPlainHost(ctx, call);
  } else if (ctx.on_host()) {
    ConvolveOnFastHost(ctx, call);
  } else if (!call.has_terms()) {
    const Tensor zeros = ctx.Allocate({call.result.count()}, RealTypeOf(call.result.type()));
    Fill(ctx, zeros, 0);
    FinishSplitSum(ctx, zeros, call.result_channels(), call.epilogue, call.result);
  } else {
    RunOnDevice(ctx, call);
  }
}

void Convolve(Context& ctx, const ConvProblem& problem, const Tensor& x, const Tensor& w,
              const Tensor& y, const Epilogue& epilogue) {
  RunConvolution(ctx, {problem, ConvDirection::kForward, x, w, y, epilogue});
}

void ConvolveDataGradient(Context& ctx, const ConvProblem& problem, const Tensor& dy,
                          const Tensor& w, const Tensor& dx, const Epilogue& epilogue) {
  RunConvolution(ctx, {problem, ConvDirection::kDataGradient, dy, w, dx, epilogue});
}

void ConvolveWeightGradient(Context& ctx, const ConvProblem& problem, const Tensor& x,
                            const Tensor& dy, const Destination& dw) {
  const Epilogue epilogue{.residual = dw.add ? dw.tensor : Tensor()};
  RunConvolution(ctx, {problem, ConvDirection::kWeightGradient, x, dy, dw.tensor, epilogue});
}

}  // namespace caffe::ops
