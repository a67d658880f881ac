#include "caffe/ops/loss/class_loss.hpp"

namespace caffe::ops {
namespace {

template <typename... Rest>
struct ClassLossKernel : Kernel<Classified, Rest...> {
  explicit constexpr ClassLossKernel(std::string_view name)
      : Kernel<Classified, Rest...>("ops/loss/class_loss.cl", name) {}
};

constexpr ClassLossKernel<Fault, Real, Tally> kLogLoss{"log_loss"};
constexpr ClassLossKernel<Real, TermWeight, Out> kLogLossGradient{"log_loss_gradient"};
constexpr ClassLossKernel<Fault, In, Real, Tally> kInfogainLoss{"infogain_loss"};
constexpr ClassLossKernel<In, TermWeight, Out> kInfogainLossGradient{"infogain_loss_gradient"};
constexpr ClassLossKernel<Fault, Index, Tally> kHingeLoss{"hinge_loss"};
constexpr ClassLossKernel<Index, TermWeight, Out> kHingeLossGradient{"hinge_loss_gradient"};
constexpr ClassLossKernel<Fault, Index, Out> kFindHits{"find_hits"};
constexpr ClassLossKernel<In, Tally> kMeanHits{"mean_hits"};
constexpr ClassLossKernel<Lines, In, Out> kMeanHitsByClass{"mean_hits_by_class"};

/// Launches `kernel` with an item for each score.
template <typename... Rest, typename... Values>
void LaunchPerScore(const Context& ctx, const ClassLossKernel<Rest...>& kernel,
                    const Classified& input, const Values&... values) {
  ctx.Launch(kernel, Specialization(input.scores.type()), Grid::Items(input.scores.count()), input,
             values...);
}

}  // namespace

void LogLoss(Context& ctx, const Classified& p, double floor, const Mean& loss) {
  const Fault fault = p.labels.OutOfRange(ctx);
  if (ctx.on_host()) return host::LogLoss(p, fault, floor, loss);
  Tally::Run(ctx, kLogLoss, p.lines.count(), loss, p, fault, floor);
}

void LogLossGradient(Context& ctx, const Classified& p, double floor, const TermWeight& weight,
                     const Tensor& dp) {
  if (ctx.on_host()) return host::LogLossGradient(p, floor, weight, dp);
  LaunchPerScore(ctx, kLogLossGradient, p, floor, weight, dp);
}

void InfogainLoss(Context& ctx, const Classified& p, const Tensor& gains, double floor,
                  const Mean& loss) {
  const Fault fault = p.labels.OutOfRange(ctx);
  if (ctx.on_host()) return host::InfogainLoss(p, fault, gains, floor, loss);
  Tally::Run(ctx, kInfogainLoss, p.scores.count(), loss, p, fault, gains, floor);
}

void InfogainLossGradient(Context& ctx, const Classified& p, const Tensor& gains,
                          const TermWeight& weight, const Tensor& dx) {
  if (ctx.on_host()) return host::InfogainLossGradient(p, gains, weight, dx);
  const Teams teams(ctx, p.lines, dx.type());
  ctx.Launch(kInfogainLossGradient, teams.specialization, teams.grid, p, gains, weight, dx);
}

void HingeLoss(Context& ctx, const Classified& x, bool squared, const Mean& loss) {
  const Fault fault = x.labels.OutOfRange(ctx);
  if (ctx.on_host()) return host::HingeLoss(x, fault, squared, loss);
  Tally::Run(ctx, kHingeLoss, x.scores.count(), loss, x, fault, squared ? 1 : 0);
}

void HingeLossGradient(Context& ctx, const Classified& x, bool squared, const TermWeight& weight,
                       const Tensor& dx) {
  if (ctx.on_host()) return host::HingeLossGradient(x, squared, weight, dx);
  LaunchPerScore(ctx, kHingeLossGradient, x, squared ? 1 : 0, weight, dx);
}

void Accuracy(Context& ctx, const Classified& x, Index top_k, const Mean& accuracy,
              const Tensor& by_class) {
  const Fault fault = x.labels.OutOfRange(ctx);
  if (ctx.on_host()) return host::Accuracy(x, fault, top_k, accuracy, by_class);
  const DataType type = x.scores.type();
  const Tensor hits = ctx.Allocate({x.lines.count()}, type);
  const Teams per_label(ctx, x.lines, type);
  ctx.Launch(kFindHits, per_label.specialization, per_label.grid, x, fault, top_k, hits);
  Tally::Run(ctx, kMeanHits, hits.count(), accuracy, x, hits);
  if (!by_class) return;
  const Lines searches{.outer = x.lines.length, .length = hits.count()};
  const Teams per_class(ctx, searches, type);
  ctx.Launch(kMeanHitsByClass, per_class.specialization, per_class.grid, x, searches, hits,
             by_class);
}

}  // namespace caffe::ops
