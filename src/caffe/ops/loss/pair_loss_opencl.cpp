#include "caffe/ops/loss/pair_loss.hpp"

namespace caffe::ops {
namespace {

/// Kernels receive CONTRAST_PARAMETERS.
struct ContrastArgument {
  void Bind(Arguments& arguments) const {
    In(pairs.squared_distances).Bind(arguments);
    In(pairs.similar).Bind(arguments);
    arguments.AddReal(pairs.margin);
    arguments.AddIndex(pairs.legacy ? 1 : 0);
    arguments.AddReal(ContrastedPairs::kEpsilon);
  }
  const ContrastedPairs& pairs;
};

constexpr std::string_view kPairLossFile = "ops/loss/pair_loss.cl";
constexpr Kernel<In, In, Tally> kSquaredLoss{kPairLossFile, "squared_loss"};
constexpr Kernel<Index, In, In, TermWeight, Out, Out> kSquaredLossGradient{kPairLossFile,
                                                                           "squared_loss_gradient"};
constexpr Kernel<In, Labels, Tally> kSigmoidLoss{kPairLossFile, "sigmoid_loss"};
constexpr Kernel<Index, In, Labels, TermWeight, Out> kSigmoidLossGradient{kPairLossFile,
                                                                          "sigmoid_loss_gradient"};
constexpr Kernel<SmoothL1Terms, Tally> kSmoothL1Loss{kPairLossFile, "smooth_l1_loss"};
constexpr Kernel<Index, SmoothL1Terms, TermWeight, Out, Out> kSmoothL1LossGradient{
    kPairLossFile, "smooth_l1_loss_gradient"};
constexpr Kernel<Lines, In, In, Out> kSquaredDistances{kPairLossFile, "squared_distances"};
constexpr Kernel<ContrastArgument, Tally> kContrastiveLoss{kPairLossFile, "contrastive_loss"};
constexpr Kernel<Lines, ContrastArgument, In, In, TermWeight, Out, Out> kContrastiveLossGradient{
    kPairLossFile, "contrastive_loss_gradient"};

}  // namespace

void SquaredLoss(Context& ctx, const TensorPair& x, const Mean& loss) {
  if (ctx.on_host()) return host::SquaredLoss(x, loss);
  Tally::Run(ctx, kSquaredLoss, x.a.count(), loss, x.a, x.b);
}

void SquaredLossGradient(Context& ctx, const TensorPair& x, const TermWeight& weight,
                         const TensorPair& dx) {
  if (ctx.on_host()) return host::SquaredLossGradient(x, weight, dx);
  ctx.Launch(kSquaredLossGradient, Specialization(x.a.type()), Grid::Items(x.a.count()),
             x.a.count(), x.a, x.b, weight, dx.a, dx.b);
}

void SigmoidLoss(Context& ctx, const Tensor& x, const Labels& targets, const Mean& loss) {
  if (ctx.on_host()) return host::SigmoidLoss(x, targets, loss);
  Tally::Run(ctx, kSigmoidLoss, x.count(), loss, x, targets);
}

void SigmoidLossGradient(Context& ctx, const Tensor& x, const Labels& targets,
                         const TermWeight& weight, const Tensor& dx) {
  if (ctx.on_host()) return host::SigmoidLossGradient(x, targets, weight, dx);
  ctx.Launch(kSigmoidLossGradient, Specialization(x.type()), Grid::Items(x.count()), x.count(), x,
             targets, weight, dx);
}

void SmoothL1Terms::Bind(Arguments& arguments) const {
  for (const In tensor : {In(x.a), In(x.b), In(inside), In(outside)}) tensor.Bind(arguments);
  arguments.AddReal(knee);
}

void SmoothL1Loss(Context& ctx, const SmoothL1Terms& terms, const Mean& loss) {
  if (ctx.on_host()) return host::SmoothL1Loss(terms, loss);
  Tally::Run(ctx, kSmoothL1Loss, terms.x.a.count(), loss, terms);
}

void SmoothL1LossGradient(Context& ctx, const SmoothL1Terms& terms, const TermWeight& weight,
                          const TensorPair& dx) {
  if (ctx.on_host()) return host::SmoothL1LossGradient(terms, weight, dx);
  const Index count = terms.x.a.count();
  ctx.Launch(kSmoothL1LossGradient, Specialization(terms.x.a.type()), Grid::Items(count), count,
             terms, weight, dx.a, dx.b);
}

void ContrastiveLoss(Context& ctx, const ContrastedPairs& pairs, const Mean& loss) {
  if (ctx.on_host()) return host::ContrastiveLoss(pairs, loss);
  const Teams teams(ctx, pairs.rows, pairs.x.a.type());
  ctx.Launch(kSquaredDistances, teams.specialization, teams.grid, pairs.rows, pairs.x.a, pairs.x.b,
             pairs.squared_distances);
  Tally::Run(ctx, kContrastiveLoss, pairs.rows.count(), loss, ContrastArgument{pairs});
}

void ContrastiveLossGradient(Context& ctx, const ContrastedPairs& pairs, const TermWeight& weight,
                             const TensorPair& dx) {
  if (ctx.on_host()) return host::ContrastiveLossGradient(pairs, weight, dx);
  const TensorPair& x = pairs.x;
  ctx.Launch(kContrastiveLossGradient, Specialization(x.a.type()), Grid::Items(x.a.count()),
             pairs.rows, {pairs}, x.a, x.b, weight, dx.a, dx.b);
}

}  // namespace caffe::ops
