#include "caffe/ops/loss/cross_entropy.hpp"

namespace caffe::ops {
namespace {

constexpr std::string_view kCrossEntropyFile = "ops/loss/cross_entropy.cl";
constexpr Kernel<CrossEntropyTerms, Fault, Tally> kCrossEntropy{kCrossEntropyFile, "cross_entropy"};
constexpr Kernel<CrossEntropyTerms, TermWeight, Out> kCrossEntropyGradient{
    kCrossEntropyFile, "cross_entropy_gradient"};

}  // namespace

void CrossEntropyTerms::Bind(Arguments& arguments) const {
  x.Bind(arguments);
  In(normalizers).Bind(arguments);
  In(weights).Bind(arguments);
  arguments.AddIndex(are_soft ? 1 : 0);
  arguments.AddIndex(counts_weights ? 1 : 0);
  arguments.AddReal(smoothing);
  arguments.AddReal(gamma);
  arguments.AddReal(alpha);
}

void CrossEntropy(Context& ctx, const CrossEntropyTerms& terms, const Mean& loss) {
  const Fault fault = terms.x.labels.OutOfRange(ctx);
  if (ctx.on_host()) return host::CrossEntropy(terms, fault, loss);
  // With the gradient's specialisation, one program serves both.
  const Teams teams(ctx, terms.x.lines, terms.x.scores.type());
  Tally::Run(ctx, kCrossEntropy, teams.specialization, terms.x.scores.count(), loss, terms, fault);
}

void CrossEntropyGradient(Context& ctx, const CrossEntropyTerms& terms, const TermWeight& weight,
                          const Tensor& dx) {
  if (ctx.on_host()) return host::CrossEntropyGradient(terms, weight, dx);
  const Teams teams(ctx, terms.x.lines, dx.type());
  ctx.Launch(kCrossEntropyGradient, teams.specialization, teams.grid, terms, weight, dx);
}

}  // namespace caffe::ops
