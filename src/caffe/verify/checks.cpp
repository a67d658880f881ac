#include "caffe/verify/checks.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "caffe/ops/conv/engines.hpp"
#include "caffe/ops/conv/tuning/trial.hpp"
#include "caffe/solver/optimizer.hpp"
#include "caffe/verify/cases.hpp"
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
  settings.set_weight_decay(0.01F);
  settings.set_clip_gradients(0.25F);
  NetRun run(MakerOfCase(kRegression), ctx);
  Optimizer optimizer(settings, run.engine(), ctx.real_type());
  for (int step = 0; step < 3; ++step) {
    run.engine().ClearParamDiffs();
    run.engine().Forward(ctx);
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

/// On the first problem that the algorithm accepts, and in fp32 on the second too.
std::optional<Finding> CheckConvAlgorithm(const Context& ctx, const ops::ConvAlgorithm& algorithm,
                                          ConvDirection direction) {
  constexpr const char* kProblems[] = {"n3 c16 k24 g1 11k3s1p1d1 10k3s1p1d1",
                                       "n2 c6 k10 g2 13k5s2p2d1 12k3s1p1d2",
                                       "n3 c16 k16 g16 11k3s1p1d1 10k3s1p1d1",
                                       "n3 c16 k16 g16 11k3s2p1d1 10k3s2p1d1", "n19 c40 k24 g1"};
  const bool is_fp32 =
      ctx.activation_type() == DataType::kFloat && ctx.precision() == Precision::kFp32;
  std::optional<Finding> finding;
  for (const char* problem : kProblems) {
    const bool is_second = finding.has_value();
    const ops::ConvTask task{ops::ConvProblem::Parse(problem),
                             UseToVerify(ctx, direction, is_second)};
    ops::TuningTrial trial(*ctx.device(), task);
    if (!trial.IsAcceptedBy(algorithm)) continue;
    Context trial_ctx = trial.context();
    const double error = trial.ErrorOf(trial_ctx, algorithm, {});
    const double tolerance = trial.rules().tolerance;
    finding = {.error = std::max(finding.value_or(Finding()).error, error)};
    if (error > tolerance) {
      finding->failure =
          fmt::format("{} is off by {:.1e}, where {:.0e} is allowed", problem, error, tolerance);
    }
    if (is_second || !is_fp32 || error > tolerance) break;
  }
  return finding;
}

/// The engine that is named for it, or else DEFAULT.
Engine EngineOfAlgorithm(const ops::ConvAlgorithm& algorithm) {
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
  for (const char* rule : {"SGD", "Nesterov", "AdaGrad", "RMSProp", "AdaDelta", "Adam"}) {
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
