#include "caffe/ops/conv/engines.hpp"

#include <glog/logging.h>

#include <array>
#include <mutex>
#include <set>

#include "caffe/base/error.hpp"
#include "caffe/ops/conv/depthwise/depthwise.hpp"
#include "caffe/ops/conv/fft/fft.hpp"
#include "caffe/ops/conv/im2col_gemm/im2col_gemm.hpp"
#include "caffe/ops/conv/implicit_gemm/implicit_gemm.hpp"
#include "caffe/ops/conv/matrix_unit/matrix_unit.hpp"
#include "caffe/ops/conv/spatial/spatial.hpp"
#include "caffe/ops/conv/tensor_core/tensor_core.hpp"
#include "caffe/ops/conv/via_gemm/library_gemm.hpp"
#include "caffe/ops/conv/winograd/winograd.hpp"

namespace caffe::ops {
namespace {

std::optional<std::string> EngineRefusalOnHost(const Context& ctx, const ConvCall& call,
                                               Engine engine) {
  if (engine == Engine::kCaffe) return std::nullopt;
  return engine == Engine::kFft ? FftConvolution().Refusal(ctx, call) : "it needs an OpenCL device";
}

/// An engine's last algorithm is its most general one, whose reason stands for all.
std::optional<std::string> EngineRefusalOnDevice(const Context& ctx, const ConvCall& call,
                                                 Engine engine) {
  std::optional<std::string> refusal;
  for (const ConvAlgorithm* algorithm : AlgorithmsOfEngine(engine)) {
    refusal = algorithm->Refusal(ctx, call);
    if (!refusal) break;
  }
  return refusal;
}

void WarnOfEngineFallback(const Context& ctx, const ConvProblem& problem, Engine engine,
                          const std::string& reason) {
  static std::mutex mutex;
  static std::set<std::pair<Engine, std::string>> said;
  if (const std::scoped_lock lock(mutex); !said.emplace(engine, reason).second) return;
  LOG(WARNING) << fmt::format(
      "The {} engine does not take layer \"{}\" ({}): {}. DEFAULT runs it, and every other layer "
      "of which that is true.",
      EngineName(engine), ctx.scope, problem.ToString(), reason);
}

}  // namespace

std::span<const ConvAlgorithm* const> AlgorithmsOfEngine(Engine engine) {
  // clang-format off
  static const std::array kDefault{
      &TiledDepthwiseConvolution(),
      &GeneralDepthwiseConvolution(),
      &LibraryGemm(),
      &FftConvolution(),
      &Winograd(),
      &TmaConvolution(),
      &HaloConvolution(),
      &TensorCoreConvolution(),
      &MatrixUnitConvolution(),
      &SpatialConvolution(),
      &PackedGemm(),
      &CpuImplicitGemm(),
      &TiledImplicitGemm(),
      &Im2colGemm(),
  };
  // clang-format on
  static const std::array kCaffe{&Im2colGemm()};
  static const std::array kLibDnn{&CpuImplicitGemm(), &TiledImplicitGemm()};
  static const std::array kFft{&FftConvolution()};
  static const std::array kSpatial{&MatrixUnitConvolution(), &SpatialConvolution()};
  switch (engine) {
    case Engine::kCaffe:
      return kCaffe;
    case Engine::kLibDnn:
      return kLibDnn;
    case Engine::kSpatial:
      return kSpatial;
    case Engine::kFft:
      return kFft;
    case Engine::kDefault:
      break;
  }
  return kDefault;
}

Engine RequestedEngine(const Context& ctx, const ConvProblem& problem) {
  return ctx.engine == Engine::kDefault || problem.axes.empty() ? problem.engine : ctx.engine;
}

Engine ChooseEngine(const Context& ctx, const ConvCall& call) {
  const Engine engine = RequestedEngine(ctx, call.problem);
  if (engine == Engine::kDefault || !call.has_terms()) return Engine::kDefault;
  const std::optional<std::string> refusal = ctx.on_host()
                                                 ? EngineRefusalOnHost(ctx, call, engine)
                                                 : EngineRefusalOnDevice(ctx, call, engine);
  if (!refusal) return engine;
  WarnOfEngineFallback(ctx, call.problem, engine, *refusal);
  return Engine::kDefault;
}

}  // namespace caffe::ops
