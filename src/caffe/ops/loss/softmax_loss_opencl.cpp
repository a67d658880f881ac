#include "caffe/ops/loss/softmax_loss.hpp"

namespace caffe::ops {
namespace {

constexpr std::string_view kSoftmaxLossFile = "ops/loss/softmax_loss.cl";
constexpr Kernel<Divisor, Divisor, In, In, Labels, Fault, Out, Tally> kSoftmaxLoss{kSoftmaxLossFile,
                                                                                   "softmax_loss"};
constexpr Kernel<Divisor, Divisor, In, In, Labels, Index, TermWeight, Out> kSoftmaxLossGradient{
    kSoftmaxLossFile, "softmax_loss_gradient"};

/// The gradient's vectors lie within a line if that leaves them 8 bytes or more.
struct ScoreVectors {
  ScoreVectors(const Classified& x, const Tensor& dx)
      : width(x.lines.inner == 1 ? VectorWidth(x.lines.length, {x.scores, dx}) : 1),
        specialization(x.scores.type()) {
    const bool span_lines = x.lines.inner > 1 || width * SizeOf(x.scores.type()) < 8;
    if (span_lines) width = VectorWidth(x.scores.count(), {x.scores, dx});
    specialization.Define("WIDTH", width).Define("SPANS_LINES", span_lines ? 1 : 0);
  }

  Index width;
  Specialization specialization;
};

}  // namespace

void SoftmaxLoss(Context& ctx, const Classified& x, const Tensor& normalizers, const Mean& loss,
                 const Tensor& each) {
  const Fault fault = x.labels.OutOfRange(ctx);
  if (ctx.on_host()) return host::SoftmaxLoss(x, normalizers, fault, loss, each);
  // With the gradient's specialisation, one program serves both.
  Tally::Run(ctx, kSoftmaxLoss, ScoreVectors(x, {}).specialization, x.lines.count(), loss,
             x.lines.length, x.lines.inner, x.scores, normalizers, x.labels, fault, each);
}

void SoftmaxLossGradient(Context& ctx, const Classified& x, const Tensor& normalizers,
                         const TermWeight& weight, const Tensor& dx) {
  if (ctx.on_host()) return host::SoftmaxLossGradient(x, normalizers, weight, dx);
  if (dx.count() == 0) return;
  const ScoreVectors vectors(x, dx);
  const Index count = dx.count() / vectors.width;
  ctx.Launch(kSoftmaxLossGradient, vectors.specialization, Grid::Items(count), x.lines.length,
             x.lines.inner, x.scores, normalizers, x.labels, count, weight, dx);
}

}  // namespace caffe::ops
