#include "caffe/verify/checks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "caffe/ops/conv/engines.hpp"
#include "caffe/ops/conv/matrix_unit/matrix_unit.hpp"
#include "caffe/ops/conv/tensor_core/tensor_core.hpp"
#include "caffe/ops/conv/tuning/trial.hpp"
#include "caffe/solver/optimizer.hpp"
#include "caffe/verify/cases.hpp"
#include "caffe/verify/int8_checks.hpp"
#include "caffe/verify/net_run.hpp"

namespace caffe::verify {
namespace {

using ops::ConvDirection;

NetMaker MakerOfCase(const NetCase& net_case) {
  return [&net_case](const Context& ctx) { return MakeCaseNet(net_case, ctx); };
}

/// Returns the net after three steps.
NetRun TrainBriefly(Context ctx, const std::string& rule) {
  static const NetCase kRegression{
      "6x8 6x8",
      {{"InnerProduct", "inner_product_param { num_output: 8 }", "x0 > y"},
       {"EuclideanLoss", "loss_weight: 0.25", "y x1 > loss"}}};
  SolverParameter settings;
  settings.set_type(rule);
  if (rule != "AdaGrad" && rule != "RMSProp") settings.set_momentum(0.9F);
  // Large enough for no rule to magnify the rounding of a gradient near zero.
  settings.set_delta(0.1F);
  settings.set_local_gw_ratio(0.1F);
  settings.set_weight_decay(0.01F);
  settings.set_clip_gradients(0.25F);
  NetRun run(MakerOfCase(kRegression), ctx);
  Optimizer optimizer(settings, run.impl(), ctx.real_type());
  for (int step = 0; step < 3; ++step) {
    run.impl().ClearParamDiffs();
    run.impl().Forward(ctx);
    optimizer.Backward(ctx);
    optimizer.Update(ctx, step, 1);
  }
  return run;
}

Finding CheckUpdateRule(const Context& ctx, const std::string& rule) {
  const NetRun host = TrainBriefly(Context::Host(ctx.real_type()), rule);
  const NetRun device = TrainBriefly(ctx, rule);
  Finding finding;
  for (size_t i = 0; i < host.graph().params.learnable.size(); ++i) {
    finding.error =
        std::max(finding.error, RelativeError(device.graph().params.learnable[i]->data(),
                                              host.graph().params.learnable[i]->data()));
  }
  if (finding.error > LayerTolerance(ctx)) {
    finding.failure =
        fmt::format("after three steps the parameters are off by {:.1e}", finding.error);
  }
  return finding;
}

ops::ConvUse UseToVerify(const Context& ctx, ConvDirection direction, bool for_batch_norm) {
  const bool is_forward = direction == ConvDirection::kForward;
  const bool has_epilogue = is_forward && !for_batch_norm;
  return {.direction = direction,
          .type = ctx.activation_type(),
          .is_tf32 = ctx.precision() == Precision::kTf32,
          .scales = has_epilogue,
          .shifts = has_epilogue,
          .adds = has_epilogue || direction == ConvDirection::kDataGradient,
          .rectifies = has_epilogue,
          .sums_moments = is_forward && for_batch_norm};
}

/// Nothing if the algorithm does not accept the task.
std::optional<Finding> CheckConvTask(const Context& ctx, const ops::ConvAlgorithm& algorithm,
                                     const ops::ConvTask& task) {
  ops::TuningTrial trial(*ctx.device(), task);
  if (!trial.IsAcceptedBy(algorithm)) return std::nullopt;
  Context trial_ctx = trial.context();
  Finding finding{.error = trial.ErrorOf(trial_ctx, algorithm, {})};
  if (const double tolerance = trial.rules().tolerance; finding.error > tolerance) {
    finding.failure = fmt::format("{} is off by {:.1e}, where {:.0e} is allowed",
                                  task.problem.ToString(), finding.error, tolerance);
  }
  return finding;
}

/// On the first problem that the algorithm accepts, and in fp32 on the second too. Matrix units
/// have a path for each of their own problems.
std::optional<Finding> CheckConvAlgorithm(const Context& ctx, const ops::ConvAlgorithm& algorithm,
                                          ConvDirection direction) {
  static const std::vector kProblems{"n3 c16 k24 g1 11k3s1p1d1 10k3s1p1d1",
                                     "n2 c6 k10 g2 13k5s2p2d1 12k3s1p1d2",
                                     "n3 c16 k16 g16 11k3s1p1d1 10k3s1p1d1",
                                     "n3 c16 k16 g16 11k3s2p1d1 10k3s2p1d1", "n19 c40 k24 g1"};
  static const std::vector kMatrixUnitProblems{
      "n3 c32 k32 g1 23k3s1p1d1 39k3s1p1d1 40k3s1p1d1",  // Three axes, and many tiles.
      "n2 c3 k16 g1 21k7s2p3d1 18k7s2p3d1",              // Folded pixels.
      "n2 c64 k64 g16 13k3s2p1d1 12k3s1p1d1",            // Merged groups, and phases.
      "n2 c58 k70 g1 9k1s1p0d1 7k1s1p0d1",               // Channels padded as they are read.
      "n1 c328 k264 g1 7k3s1p1d1 7k3s1p1d1"};            // A split sum.
  const bool uses_unit = &algorithm == &ops::TensorCoreConvolution() ||
                         &algorithm == &ops::HaloConvolution() ||
                         &algorithm == &ops::MatrixUnitConvolution();
  const bool is_fp32 =
      ctx.activation_type() == DataType::kFloat && ctx.precision() == Precision::kFp32;
  const int most = is_fp32 ? 2 : 1;
  std::optional<Finding> worst;
  int checked = 0;
  for (const char* problem : uses_unit ? kMatrixUnitProblems : kProblems) {
    const std::optional<Finding> finding = CheckConvTask(
        ctx, algorithm,
        {ops::ConvProblem::Parse(problem), UseToVerify(ctx, direction, checked == 1)});
    if (!finding) continue;
    if (!worst || finding->error > worst->error) worst = finding;
    if (++checked == most && !uses_unit) break;
  }
  return worst;
}

/// The engine that is named for it, or else DEFAULT. INTEL_SPATIAL only borrows the matrix units.
Engine EngineOfAlgorithm(const ops::ConvAlgorithm& algorithm) {
  if (&algorithm == &ops::MatrixUnitConvolution()) return Engine::kDefault;
  for (const Engine engine : {Engine::kCaffe, Engine::kLibDnn, Engine::kSpatial, Engine::kFft}) {
    if (ops::FindConvAlgorithm(engine, algorithm.name()) != nullptr) return engine;
  }
  return Engine::kDefault;
}

}  // namespace

std::vector<DeviceCheck> AllDeviceChecks() {
  std::vector<DeviceCheck> checks;
  for (const auto& [group, cases] :
       {std::pair{"layers", LayerCases()}, {"fusion", FusionCases()}}) {
    for (const NetCase& net_case : cases) {
      checks.push_back({group, net_case.ToString(), [&net_case](const Context& ctx) {
                          return CompareNetWithHost(MakerOfCase(net_case), ctx);
                        }});
    }
  }
  for (const NetCase& net_case : Int8Cases()) {
    checks.push_back({"int8", net_case.ToString(), [&net_case](const Context& ctx) {
                        return CheckInt8Net(MakerOfCase(net_case), ctx);
                      }});
  }
  for (const char* rule :
       {"SGD", "Nesterov", "AdaGrad", "RMSProp", "AdaDelta", "Adam", "AdamW", "LARS", "LAMB"}) {
    checks.push_back(
        {"solvers", rule, [rule](const Context& ctx) { return CheckUpdateRule(ctx, rule); }});
  }
  for (const ops::ConvAlgorithm* algorithm : ops::ConvAlgorithms()) {
    const std::string group =
        fmt::format("{} {}", EngineName(EngineOfAlgorithm(*algorithm)), algorithm->name());
    for (const ConvDirection direction :
         {ConvDirection::kForward, ConvDirection::kDataGradient, ConvDirection::kWeightGradient}) {
      checks.push_back({group, std::string(NameOf(direction)), [=](const Context& ctx) {
                          return CheckConvAlgorithm(ctx, *algorithm, direction);
                        }});
    }
  }
  return checks;
}

}  // namespace caffe::verify
