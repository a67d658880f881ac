#include "caffe/ops/loss/mean.hpp"

#include <utility>

namespace caffe::ops {
namespace {

constexpr Kernel<In, Tally> kFinishMean{"ops/loss/mean.cl", "finish_mean"};

constexpr Index kTallyTermsPerItem = 8;
/// Few enough for one group to add up their results.
constexpr Index kMaxTallyGroups = 512;

}  // namespace

double TermWeight::OnHost() const {
  return WithRealType(divisor.type(), [&]<typename T>(T) -> double {
    return loss_weight.host<const T>()[0] / divisor.host<const T>()[0];
  });
}

Tally::Tally(const Context& ctx, Index terms, Mean mean)
    : mean_(std::move(mean)),
      terms_(terms),
      group_size_(ctx.device_info().max_group_size >= 256 ? 256 : 64),
      groups_(
          std::clamp<Index>(CeilDiv(terms, group_size_ * kTallyTermsPerItem), 1, kMaxTallyGroups)) {
  if (groups_ > 1) partials_ = ctx.Allocate({groups_, 2}, mean_.value.type());
}

void Tally::Bind(Arguments& arguments) const {
  arguments.AddIndex(terms_);
  arguments.AddReal(static_cast<double>(mean_.fixed_divisor.value_or(-1)));
  Out(partials_).Bind(arguments);
  Out(mean_.value).Bind(arguments);
  Out(mean_.divisor).Bind(arguments);
}

void Tally::Finish(const Context& ctx) const {
  if (groups_ == 1) return;
  const Tally last(ctx, groups_, mean_);
  ctx.Launch(kFinishMean, Specialization(mean_.value.type()), last.grid(), partials_, last);
}

}  // namespace caffe::ops
