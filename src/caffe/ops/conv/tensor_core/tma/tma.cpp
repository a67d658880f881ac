#include <algorithm>

#include "caffe/ops/conv/split_sum.hpp"
#include "caffe/ops/conv/tensor_core/tensor_core.hpp"
#include "caffe/ops/conv/tensor_core/tma/plan.hpp"
#include "caffe/ops/conv/tuning/proof.hpp"

namespace caffe::ops::tensor_core {
namespace {

/// The struct of weights.cl, which says what the fields mean.
struct TmaWeights {
  TensorMap x, dy, dw;
  Divisor tiles;
  int steps, steps_per_split;
};

constexpr Kernel<Plain<TmaGeometry>, Plain<TmaImageMaps>, In, In, Gapped, Out, Out, Epilogue>
    kTmaImage{"ops/conv/tensor_core/tma/image.cl", "tma_image"};
constexpr Kernel<Plain<TmaGeometry>, Plain<TmaWeights>, In, In, Out, Index, Out> kTmaWeights{
    "ops/conv/tensor_core/tma/weights.cl", "tma_weights"};

/// For at most two axes, and a data gradient without a stride.
TmaProblem TmaProblemOf(const ConvCall& call) {
  const ConvProblem& problem = call.problem;
  const bool is_backward = call.direction == ConvDirection::kDataGradient;
  std::array<TmaWindow, 2> windows;
  std::ranges::transform(problem.axes, windows.end() - std::ssize(problem.axes),
                         [&](const ConvAxis& a) -> TmaWindow {
                           if (is_backward)
                             return {a.output(), a.input, a.kernel, a.pad, 1, -a.dilation};
                           return {a.input, a.output(), a.kernel, -a.pad, a.stride, a.dilation};
                         });
  return {call.direction,
          SizeOf(call.first.type()),
          problem.batch,
          is_backward ? problem.out_channels : problem.in_channels,
          is_backward ? problem.in_channels : problem.out_channels,
          windows[0],
          windows[1],
          static_cast<bool>(call.epilogue.residual),
          call.epilogue.moments != nullptr && call.direction == ConvDirection::kForward};
}

/// One call under one choice, and its launch.
class TmaCall {
 public:
  TmaCall(const Context& ctx, const ConvCall& call, const TmaChoice& choice)
      : ctx_(ctx),
        call_(call),
        choice_(choice),
        plan_(ctx.device_info(), TmaProblemOf(call), choice) {}

  std::optional<std::string> BuildFailure() const {
    const KernelName kernel = is_for_weights() ? KernelName(kTmaWeights) : KernelName(kTmaImage);
    return ctx_.device()->Refusal(kernel, Specialize(), choice_.team.threads());
  }

  /// The emulated unit is plain OpenCL C, and needs no proof.
  std::optional<std::string> ProofFailure() const {
    const MatrixUnit unit = choice_.team.unit;
    if (unit == MatrixUnit::kEmulated) return std::nullopt;
    const TmaChoice sample{{unit, 2, 128}};
    return UnitProofs::Shared().Failure(
        ctx_, call_, {TmaConvolution(), std::string(NameOf(unit)), ToVariant(sample)});
  }

  void Launch() const { is_for_weights() ? LaunchWeights() : LaunchImage(); }

 private:
  bool is_for_weights() const { return call_.direction == ConvDirection::kWeightGradient; }

  Specialization Specialize() const {
    return choice_.team.Specialize(call_.first.type())
        .Define("BACKWARD", call_.direction == ConvDirection::kDataGradient ? 1 : 0);
  }

  Tensor AllocateMaps() const { return ctx_.Allocate({plan_.map_words()}, DataType::kInt32); }

  void LaunchImage() const {
    Tensor moments;
    if (plan_.moment_parts() > 0) {
      moments = ctx_.Allocate({plan_.moment_parts(), 2, call_.result_channels()}, DataType::kFloat);
      *call_.epilogue.moments = moments;
    }
    const TmaImageMaps maps =
        plan_.ImageMaps(call_.problem.weight_shape().count(1), call_.result.gap());
    // In training, the maps around a product go from the end already.
    const bool starts_at_end = call_.direction == ConvDirection::kForward &&
                               call_.epilogue.moments == nullptr &&
                               StartsAtEnd(call_.first, call_.result);
    ctx_.Launch(kTmaImage, Specialize(), plan_.grid(), plan_.Geometry(starts_at_end), maps,
                call_.first, call_.second, call_.result, AllocateMaps(), moments, call_.epilogue);
  }

  void LaunchWeights() const {
    const TmaWeights weights{plan_.SourceMap(),         plan_.ResultMap(64),
                             plan_.WeightGradientMap(), plan_.tiles(),
                             AsInt(plan_.steps()),      AsInt(plan_.steps_per_split())};
    SumWeightGradient(ctx_, call_, choice_.splits, [&](const Destination& dw) {
      ctx_.Launch(kTmaWeights, Specialize(), plan_.grid(), plan_.Geometry(), weights, call_.first,
                  call_.second, dw.tensor, dw.add ? 1 : 0, AllocateMaps());
    });
  }

  const Context& ctx_;
  const ConvCall& call_;
  TmaChoice choice_;
  TmaPlan plan_;
};

struct TmaVerdict {
  TmaChoice choice;
  bool beats_others;
};

/// Builds nothing, so that a call which goes elsewhere costs no program.
const TmaVerdict& JudgeTma(const Context& ctx, const ConvCall& call) {
  return RememberedChoice(ctx, call, [&] {
    const TmaProblem problem = TmaProblemOf(call);
    const TmaChoice choice = RankTmaChoices(ctx.device_info(), problem).front();
    // Other kernels copy short rows faster.
    constexpr Index kFewestChannels = 64;
    if (problem.source_channels < kFewestChannels) return TmaVerdict{choice, false};
    const TmaPlan plan(ctx.device_info(), problem, choice);
    // The model of halos runs this much below the measured times, where the two are close.
    constexpr double kHalosOptimism = 1.05;
    const double others =
        std::min(TensorCoreCycles(ctx, call), kHalosOptimism * HaloCycles(ctx, call));
    return TmaVerdict{choice, plan.EstimateCycles() < Overlapped(others, plan.MemoryCycles())};
  });
}

class TmaAlgorithm final : public ConvAlgorithm {
 public:
  explicit TmaAlgorithm(MatrixUnit unit) : unit_(unit) {}

  std::string_view name() const override {
    return unit_ == MatrixUnit::kEmulated ? "emulated_tensor_core_tma" : "tensor_core_tma";
  }

  std::optional<std::string> Refusal(const Context& ctx, const ConvCall& call) const override {
    if (auto refusal = WhyNotByTma(ctx, call)) return refusal;
    const TmaCall tma(ctx, call, JudgeTma(ctx, call).choice);
    const std::optional<std::string> failure = tma.ProofFailure();
    return failure ? failure : tma.BuildFailure();
  }

  bool takes_gapped_result() const override { return true; }

  bool MayBePreferred(const Context& ctx, const ConvCall& call) const override {
    return !WhyNotByTma(ctx, call) && JudgeTma(ctx, call).beats_others;
  }

  std::vector<ConvVariant> Variants(const Context& ctx, const ConvCall& call) const override {
    std::vector<ConvVariant> variants;
    for (const TmaChoice& choice : RankTmaChoices(ctx.device_info(), TmaProblemOf(call))) {
      variants.push_back(ToVariant(choice));
    }
    return variants;
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    const TmaChoice choice =
        call.variant.empty() ? JudgeTma(ctx, call).choice : FromVariant<TmaChoice>(call.variant);
    TmaCall(ctx, call, choice).Launch();
    if (ctx.notes != nullptr) {
      ctx.Note(fmt::format("{} {}", name(), choice.ToString()), call.problem.flops());
    }
  }

 private:
  std::optional<std::string> WhyNotByTma(const Context& ctx, const ConvCall& call) const {
    if (!HasUnit(ctx.device_info(), unit_)) return "the device has no such matrix unit";
    if (SizeOf(call.first.type()) != 2) return "its operands are not of 16 bits";
    const ConvProblem& problem = call.problem;
    if (problem.axes.size() > 2 || problem.groups > 1) return "it has groups, or over two axes";
    if (call.direction == ConvDirection::kDataGradient &&
        std::ranges::any_of(problem.axes, [](const ConvAxis& axis) { return axis.stride > 1; })) {
      return "it is a data gradient with a stride";
    }
    const auto is_aligned = [](const Tensor& tensor) {
      return (tensor.offset() | tensor.gap()) * SizeOf(tensor.type()) % 16 == 0;
    };
    if (!TmaProblemOf(call).fits_maps() || !is_aligned(call.first) || !is_aligned(call.second) ||
        !is_aligned(call.result) || !is_aligned(call.epilogue.residual)) {
      return "its pixels are not aligned to 16 bytes, or are too far apart";
    }
    return WhyNotOnMatrixUnits(call);
  }

  MatrixUnit unit_;
};

}  // namespace
}  // namespace caffe::ops::tensor_core

namespace caffe::ops {

const ConvAlgorithm& TmaConvolution() {
  static const tensor_core::TmaAlgorithm algorithm(tensor_core::MatrixUnit::kWgmma);
  return algorithm;
}

const ConvAlgorithm& EmulatedTmaConvolution() {
  static const tensor_core::TmaAlgorithm algorithm(tensor_core::MatrixUnit::kEmulated);
  return algorithm;
}

}  // namespace caffe::ops
