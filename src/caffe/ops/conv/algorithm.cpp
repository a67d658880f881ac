#include "caffe/ops/conv/algorithm.hpp"

#include <algorithm>

#include "caffe/base/error.hpp"
#include "caffe/ops/conv/engines.hpp"

namespace caffe::ops {

std::optional<std::string> WhyNotByPhases(const ConvProblem& problem) {
  constexpr Index kMostPhases = Index{1} << 24;
  Index phases = 1;
  for (const ConvAxis& axis : problem.axes) {
    if (axis.stride > kMostPhases / phases) return "the strides are too large";
    phases *= axis.stride;
  }
  return std::nullopt;
}

std::span<const ConvAlgorithm* const> ConvAlgorithms() {
  return AlgorithmsOfEngine(Engine::kDefault);
}

const ConvAlgorithm& ChooseConvAlgorithm(const Context& ctx, const ConvCall& call) {
  const std::span algorithms = AlgorithmsOfEngine(ChooseEngine(ctx, call));
  for (const ConvAlgorithm* algorithm : algorithms) {
    if (algorithm->MayBePreferred(ctx, call) && !algorithm->Refusal(ctx, call) &&
        algorithm->IsPreferred(ctx, call)) {
      return *algorithm;
    }
  }
  std::string refusals;
  for (const ConvAlgorithm* algorithm : algorithms) {
    const std::optional<std::string> refusal = algorithm->Refusal(ctx, call);
    if (!refusal) return *algorithm;
    refusals += fmt::format("\n  {}: {}", algorithm->name(), *refusal);
  }
  throw DeviceError("no algorithm runs the convolution {} on {}; CPU mode does.{}",
                    call.problem.ToString(), ctx.device_info().name, refusals);
}

const ConvAlgorithm* FindConvAlgorithm(Engine engine, std::string_view name) {
  const std::span algorithms = AlgorithmsOfEngine(engine);
  const auto found = std::ranges::find(algorithms, name, &ConvAlgorithm::name);
  return found == algorithms.end() ? nullptr : *found;
}

void RunConvAlgorithm(Context& ctx, const ConvAlgorithm& algorithm, const ConvCall& call) {
  if (call.result.is_dense() || algorithm.takes_gapped_result()) return algorithm.Run(ctx, call);
  const Tensor dense = ctx.AllocateLike(call.result);
  algorithm.Run(ctx, {call.problem, call.direction, call.first, call.second, dense, call.epilogue,
                      call.variant});
  ApplyEpilogue(ctx, {}, dense, call.result);
}

}  // namespace caffe::ops
