#include "caffe/ops/conv/tuning/task.hpp"

#include "caffe/ops/conv/engines.hpp"

namespace caffe::ops {
namespace {

Index AlignmentOfOffsets(Index offsets) {
  offsets |= ConvUse::kFullAlignment;
  return offsets & -offsets;
}

std::string_view PrecisionOfUse(const ConvUse& use) {
  if (use.type == DataType::kDouble) return "double";
  if (use.type == DataType::kFloat) return use.is_tf32 ? "tf32" : "fp32";
  return use.type == DataType::kHalf ? "fp16" : "bf16";
}

}  // namespace

std::string_view NameOf(ConvDirection direction) {
  constexpr std::string_view kNames[] = {"forward", "data", "weights"};
  return kNames[static_cast<int>(direction)];
}

ConvUse ConvUse::Of(const Context& ctx, const ConvCall& call) {
  const Epilogue& epilogue = call.epilogue;
  return {.direction = call.direction,
          .type = call.first.type(),
          .is_tf32 = ctx.precision() == Precision::kTf32,
          .scales = static_cast<bool>(epilogue.scale),
          .shifts = static_cast<bool>(epilogue.shift),
          .adds = epilogue.residual && call.direction != ConvDirection::kWeightGradient,
          .rectifies = !epilogue.activation.is_identity(),
          .sums_moments = epilogue.moments != nullptr,
          .is_gapped = !call.result.is_dense(),
          .operand_alignment = AlignmentOfOffsets(call.first.offset() | call.second.offset()),
          .result_alignment = AlignmentOfOffsets(call.result.offset() | call.result.gap() |
                                                 epilogue.residual.offset())};
}

ConvTask ConvTask::Of(const Context& ctx, const ConvCall& call) {
  ConvTask task{call.problem, ConvUse::Of(ctx, call)};
  task.problem.engine = ChooseEngine(ctx, call);
  return task;
}

std::string ConvTask::ToString() const {
  std::string text = fmt::format("{} {} {} {}", problem.ToString(), NameOf(use.direction),
                                 PrecisionOfUse(use), EngineName(problem.engine));
  for (const auto& [is_present, word] : {std::pair{use.scales, " scale"},
                                         {use.shifts, " shift"},
                                         {use.adds, " residual"},
                                         {use.rectifies, " rectifier"},
                                         {use.sums_moments, " moments"},
                                         {use.is_gapped, " gapped"}}) {
    if (is_present) text += word;
  }
  if ((use.operand_alignment | use.result_alignment) != ConvUse::kFullAlignment) {
    text += fmt::format(" aligned{}/{}", use.operand_alignment, use.result_alignment);
  }
  return text;
}

}  // namespace caffe::ops
