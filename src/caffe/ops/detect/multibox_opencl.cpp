#include "caffe/ops/detect/multibox.hpp"

namespace caffe::ops {
namespace {

/// Kernels receive PRIOR_PARAMETERS.
struct PriorArguments {
  void Bind(Arguments& arguments) const {
    arguments.AddPlain(rule);
    arguments.AddIndex(inputs.offsets.shape()[1]);
    arguments.AddIndex(inputs.offsets.shape()[2]);
    In(inputs.priors).Bind(arguments);
    In(inputs.offsets).Bind(arguments);
  }

  const MultiBoxRule& rule;
  const MultiBoxInputs& inputs;
};

using RuleArgument = Plain<MultiBoxRule>;

constexpr std::string_view kMultiBoxFile = "ops/detect/multibox.cl";
constexpr Kernel<Index, RuleArgument, In, TrueBoxLimits, Out> kReadObjects{kMultiBoxFile,
                                                                           "read_objects"};
constexpr Kernel<PriorArguments, Index, In, Out, Out> kPairObjects{kMultiBoxFile, "pair_objects"};
constexpr Kernel<PriorArguments, Index, Index, In, Index, In, Out, Out, Out, Out, Out> kScorePriors{
    kMultiBoxFile, "score_priors"};
constexpr Kernel<PriorArguments, In, Out> kThinCandidates{kMultiBoxFile, "thin_candidates"};
constexpr Kernel<RuleArgument, Index, Out, Out> kMinePriors{kMultiBoxFile, "mine_priors"};
constexpr Kernel<Index, In, In, Tally> kSumChosen{kMultiBoxFile, "sum_chosen"};
constexpr Kernel<Index, RuleArgument, Divisor, In, In, TermWeight, Out> kOffsetGradient{
    kMultiBoxFile, "offset_gradient"};
constexpr Kernel<Index, RuleArgument, Divisor, In, In, In, TermWeight, Out> kScoreGradient{
    kMultiBoxFile, "score_gradient"};

/// Room for a kernel's structs of so many reals and two ints. It comes in few sizes, which the pool
/// can use again although the number of rows changes with every batch.
Tensor AllocateStructs(const Context& ctx, Index rows, Index reals) {
  constexpr Index kRowsAtATime = 256;
  return ctx.Allocate({RoundUp(rows + 1, kRowsAtATime), reals + 2}, ctx.real_type());
}

}  // namespace

void MultiBoxLoss(Context& ctx, const MultiBoxRule& rule, const MultiBoxInputs& inputs,
                  const MultiBoxChoice& choice, const Mean& loss) {
  const Shape& shape = inputs.scores.shape();
  const TrueBoxLimits limits(ctx, shape[0], rule.is_agnostic != 0 ? INT32_MAX : shape[2],
                             rule.background);
  if (ctx.on_host()) return host::MultiBoxLoss(rule, inputs, limits, choice, loss);

  const Specialization real(ctx.real_type());
  const PriorArguments priors{rule, inputs};
  const Index rows = inputs.truth.shape()[0];
  const Index count = choice.targets.count();
  const Grid images = Grid::Groups(shape[0], ctx.device_info().max_group_size >= 256 ? 256 : 64);
  const Tensor objects = AllocateStructs(ctx, rows, 4);
  const Tensor terms = ctx.Allocate({count}, ctx.real_type());
  const Tensor hardness = ctx.AllocateLike(terms);

  ctx.Launch(kReadObjects, real, Grid::Items(rows), rows, rule, inputs.truth, limits, objects);
  ctx.Launch(kPairObjects, real, images, priors, rows, objects, AllocateStructs(ctx, rows, 1),
             choice.targets);
  ctx.Launch(kScorePriors, real, Grid::Items(count), priors, count, shape[2], inputs.scores, rows,
             objects, choice.targets, choice.slopes, choice.normalizers, terms, hardness);
  if (rule.mining != Mining::kNone) {
    if (rule.thinning_overlap > 0) {
      ctx.Launch(kThinCandidates, real, images, priors, choice.targets, hardness);
    }
    ctx.Launch(kMinePriors, real, images, rule, shape[1], choice.targets, hardness);
  }
  Tally::Run(ctx, kSumChosen, count, loss, rule.background, choice.targets, terms);
}

void MultiBoxOffsetGradient(Context& ctx, const MultiBoxRule& rule, const MultiBoxChoice& choice,
                            const TermWeight& weight, const Tensor& gradient) {
  if (ctx.on_host()) return host::MultiBoxOffsetGradient(rule, choice, weight, gradient);
  ctx.Launch(kOffsetGradient, Specialization(gradient.type()), Grid::Items(gradient.count()),
             gradient.count(), rule, gradient.shape()[2], choice.targets, choice.slopes, weight,
             gradient);
}

void MultiBoxScoreGradient(Context& ctx, const MultiBoxRule& rule, const MultiBoxChoice& choice,
                           const Tensor& scores, const TermWeight& weight, const Tensor& gradient) {
  if (ctx.on_host()) return host::MultiBoxScoreGradient(rule, choice, scores, weight, gradient);
  ctx.Launch(kScoreGradient, Specialization(gradient.type()), Grid::Items(gradient.count()),
             gradient.count(), rule, gradient.shape()[2], choice.targets, scores,
             choice.normalizers, weight, gradient);
}

}  // namespace caffe::ops
