#include "caffe/ops/conv/matrix_unit/matrix_unit.hpp"

#include <algorithm>

#include "caffe/base/error.hpp"
#include "caffe/ops/conv/depthwise/geometry.hpp"
#include "caffe/ops/conv/engines.hpp"
#include "caffe/ops/conv/implicit_gemm/geometry.hpp"
#include "caffe/ops/conv/matrix_unit/plan.hpp"
#include "caffe/ops/conv/tuning/proof.hpp"

namespace caffe::ops::matrix_unit {
namespace {

std::optional<std::string> FailureOfProof(const Context& ctx, ConvDirection direction,
                                          DataType type, UnitPlan plan) {
  plan.splits = 1;
  return UnitProofs::Shared().Failure(
      ctx, {.direction = direction, .type = type},
      {MatrixUnitConvolution(), std::string(plan.unit->name), ToVariant(plan)});
}

Products ProductsOfCall(const ConvCall& call) {
  const ImplicitGemm gemm(call);
  return {gemm.rows, gemm.columns, gemm.depth, gemm.products, call.first.type()};
}

/// For a device that has a unit for the call's type.
std::vector<UnitPlan> RankPlansOfCall(const Context& ctx, const ConvCall& call) {
  const DeviceInfo& device = ctx.device_info();
  return RankUnitPlans(device, *UnitOf(device, call.first.type()), ProductsOfCall(call));
}

struct ChosenUnitPlan {
  UnitPlan plan;
  std::optional<std::string> refusal;
};

/// The best plan that the driver builds. A failed proof ends the search, as it puts all in doubt.
ChosenUnitPlan ChooseUnitPlan(const Context& ctx, const ConvCall& call) {
  ChosenUnitPlan chosen{};
  for (const UnitPlan& plan : RankPlansOfCall(ctx, call)) {
    chosen = {plan, FailureOfProof(ctx, call.direction, call.first.type(), plan)};
    if (chosen.refusal) break;
    chosen.refusal = RefusalOfConvolution(ctx, call, plan);
    if (!chosen.refusal) break;
  }
  return chosen;
}

/// All that can be said without building anything.
std::optional<std::string> WhyNotOnAUnit(const Context& ctx, const ConvCall& call) {
  const Unit* unit = UnitOf(ctx.device_info(), call.first.type());
  if (unit == nullptr) return "the device has no such matrix unit";
  if (!WhyNotDepthwise(call.problem)) return kDepthwiseIsFaster;
  if (RequestedEngine(ctx, call.problem) == Engine::kSpatial && !unit->is_dpas()) {
    return "INTEL_SPATIAL uses Intel's units alone";
  }
  if (!unit->Takes(call.direction)) return "a result in fp32 needs exact products";
  return ImplicitGemm::Refusal(call);
}

class MatrixUnitAlgorithm final : public ConvAlgorithm {
 public:
  std::string_view name() const override { return "matrix_unit"; }
  bool takes_gapped_result() const override { return true; }

  std::optional<std::string> Refusal(const Context& ctx, const ConvCall& call) const override {
    if (auto refusal = WhyNotOnAUnit(ctx, call)) return refusal;
    return ChooseUnitPlan(ctx, call).refusal;
  }

  bool MayBePreferred(const Context& ctx, const ConvCall& call) const override {
    return !WhyNotOnAUnit(ctx, call) &&
           IsWorthTheUnit(RankPlansOfCall(ctx, call).front(), ProductsOfCall(call));
  }

  std::vector<ConvVariant> Variants(const Context& ctx, const ConvCall& call) const override {
    std::vector<ConvVariant> variants;
    for (const UnitPlan& plan : RankPlansOfCall(ctx, call)) {
      if (FailureOfProof(ctx, call.direction, call.first.type(), plan)) continue;
      variants.push_back(ToVariant(plan));
    }
    return variants;
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    const Unit& unit = *UnitOf(ctx.device_info(), call.first.type());
    const auto [plan, refusal] =
        call.variant.empty() ? ChooseUnitPlan(ctx, call)
                             : ChosenUnitPlan{FromVariant(call.variant, UnitPlan{&unit}), {}};
    if (refusal) throw DeviceError("{} cannot use {}: {}", name(), unit.name, *refusal);
    LaunchConvolution(ctx, call, plan);
    if (ctx.notes == nullptr) return;
    ctx.Note(fmt::format("{} {}", name(), plan.ToString()), call.problem.flops());
  }
};

/// A tile is proved on convolutions: on the directions that read each operand as the product does.
bool IsProvedForBatch(const Context& ctx, const GemmProblem& problem, DataType type,
                      const UnitPlan& plan) {
  const auto holds = [&](ConvDirection direction) {
    return !FailureOfProof(ctx, direction, type, plan);
  };
  if (problem.transpose_b && !holds(ConvDirection::kForward)) return false;
  if (problem.transpose_a) return holds(ConvDirection::kWeightGradient);
  return problem.transpose_b || holds(ConvDirection::kDataGradient);
}

}  // namespace
}  // namespace caffe::ops::matrix_unit

namespace caffe::ops {

const ConvAlgorithm& MatrixUnitConvolution() {
  static const matrix_unit::MatrixUnitAlgorithm kAlgorithm;
  return kAlgorithm;
}

bool TryBatchedGemmOnUnit(const Context& ctx, const GemmProblem& problem, const Tensor& a,
                          const Tensor& b, const Tensor& c) {
  using matrix_unit::UnitPlan;
  const matrix_unit::Unit* unit = matrix_unit::UnitOf(ctx.device_info(), c.type());
  if (unit == nullptr) return false;
  const matrix_unit::Products products{problem.m, problem.n, problem.k,
                                       c.count() / (problem.m * problem.n), c.type()};
  const std::vector<UnitPlan> plans = RankUnitPlans(ctx.device_info(), *unit, products);
  const UnitPlan& plan = *std::ranges::find(plans, 1, &UnitPlan::splits);
  if (!IsWorthTheUnit(plan, products) ||
      !matrix_unit::IsProvedForBatch(ctx, problem, c.type(), plan) ||
      RefusalOfBatch(ctx, problem, a, b, c, plan)) {
    return false;
  }
  LaunchBatch(ctx, problem, a, b, c, plan);
  return true;
}

}  // namespace caffe::ops
