#include "caffe/ops/conv/depthwise/depthwise.hpp"
#include "caffe/ops/conv/depthwise/geometry.hpp"
#include "caffe/ops/conv/split_sum.hpp"
#include "caffe/ops/map/channel_walk.hpp"

namespace caffe::ops {
namespace {

constexpr std::string_view kGeneralDepthwiseFile = "ops/conv/depthwise/general.cl";
constexpr Kernel<ChannelWalk, DepthwiseAxes, Index, Divisor, Divisor, In, In, Out, Epilogue>
    kDepthwiseImage{kGeneralDepthwiseFile, "depthwise_image"};
constexpr Kernel<ChannelWalk, DepthwiseAxes, Divisor, Divisor, In, In, Out>
    kDepthwiseWeightGradient{kGeneralDepthwiseFile, "depthwise_weight_gradient"};

class GeneralDepthwise final : public ConvAlgorithm {
 public:
  std::string_view name() const override { return "depthwise"; }

  std::optional<std::string> Refusal(const Context& /*ctx*/, const ConvCall& call) const override {
    return WhyNotDepthwise(call.problem);
  }

  void Run(Context& ctx, const ConvCall& call) const override {
    ctx.Note(name(), call.problem.flops());
    if (call.direction == ConvDirection::kWeightGradient) {
      SumWeightGradient(ctx, call);
    } else {
      ComputeImage(ctx, call);
    }
  }

 private:
  static Index Multiplier(const ConvProblem& problem) {
    return problem.out_channels / problem.in_channels;
  }

  static Index Width(const ConvProblem& problem, std::initializer_list<In> tensors) {
    return Multiplier(problem) == 1 ? VectorWidth(problem.in_channels, tensors) : 1;
  }

  static Specialization SpecializationOf(const ChannelWalk& walk, const ConvProblem& problem) {
    Specialization specialization = walk.specialization();
    specialization.Define("MULTIPLIER", Multiplier(problem));
    return specialization;
  }

  static void ComputeImage(const Context& ctx, const ConvCall& call) {
    const ConvProblem& problem = call.problem;
    const Epilogue& epilogue = call.epilogue;
    const DepthwiseAxes axes(problem);
    const bool forward = call.direction == ConvDirection::kForward;
    const Index rows = forward ? axes.rows.output() : axes.rows.input;
    const Index columns = forward ? axes.columns.output() : axes.columns.input;
    const ChannelWalk walk(
        ctx.device_info(), call.first.type(),
        {problem.batch * rows * columns, forward ? problem.out_channels : problem.in_channels},
        Width(problem,
              {call.first, call.result, epilogue.scale, epilogue.shift, epilogue.residual}),
        ChannelWalk::kGroupsForElements);
    ctx.Launch(kDepthwiseImage, SpecializationOf(walk, problem), walk.grid(), walk, axes,
               forward ? 0 : 1, rows, columns, call.first, call.second, call.result, epilogue);
  }

  static void SumWeightGradient(const Context& ctx, const ConvCall& call) {
    const ConvProblem& problem = call.problem;
    const DepthwiseAxes axes(problem);
    const Index rows = axes.rows.output();
    const Index columns = axes.columns.output();
    const ChannelWalk walk(ctx.device_info(), call.first.type(),
                           {problem.batch * rows * columns, problem.out_channels, axes.taps()},
                           Width(problem, {call.first, call.second}),
                           ChannelWalk::kGroupsForElements);
    const Tensor partials = ctx.Allocate({walk.parts(), call.result.count()}, call.result.type());
    ctx.Launch(kDepthwiseWeightGradient, SpecializationOf(walk, problem), walk.grid(), walk, axes,
               rows, columns, call.first, call.second, partials);
    FinishSplitSum(ctx, partials, call.result.count(), call.epilogue, call.result);
  }
};

}  // namespace

const ConvAlgorithm& GeneralDepthwiseConvolution() {
  static const GeneralDepthwise algorithm;
  return algorithm;
}

}  // namespace caffe::ops
