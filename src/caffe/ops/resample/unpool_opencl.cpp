#include <fmt/format.h>

#include <string_view>

#include "caffe/core/transfer.hpp"
#include "caffe/ops/resample/unpool.hpp"

namespace caffe::ops {
namespace {

constexpr std::string_view kUnpoolFile = "ops/resample/unpool.cl";
constexpr Kernel<Index, Divisor, Divisor, Index, In, Fault, Out> kClaimTargets{kUnpoolFile,
                                                                               "claim_targets"};
constexpr Kernel<Index, In, In, Out> kFetchClaimants{kUnpoolFile, "fetch_claimants"};
constexpr Kernel<Index, Divisor, Divisor, Index, In, Fault, In, Out> kFetchTargets{kUnpoolFile,
                                                                                   "fetch_targets"};

Fault StrayMaskFault(const Context& ctx, const Shape& unpooled) {
  return ctx.DeclareFault(fmt::format(
      "the mask holds {{}}, which is no position in the top's {} image. Give the top the size of "
      "the image that was pooled",
      unpooled.Axes(2, unpooled.rank())));
}

}  // namespace

void Unpool(Context& ctx, const Tensor& x, const Tensor& mask, const Tensor& y) {
  const Fault stray = StrayMaskFault(ctx, y.shape());
  if (ctx.on_host()) return host::Unpool(stray, x, mask, y);
  if (x.count() == 0) return Fill(ctx, y, 0);
  const Tensor claims = ctx.Allocate(y.shape(), DataType::kInt32);
  Fill(ctx, claims, 0);
  const Specialization specialization(x.type());
  ctx.Launch(kClaimTargets, specialization, Grid::Items(x.count()), x.count(), x.shape()[1],
             x.shape().count(2), y.shape().count(2), mask, stray, claims);
  ctx.Launch(kFetchClaimants, specialization, Grid::Items(y.count()), y.count(), claims, x, y);
}

void UnpoolGradient(Context& ctx, const Tensor& mask, const Tensor& dy, const Tensor& dx) {
  const Fault stray = StrayMaskFault(ctx, dy.shape());
  if (ctx.on_host()) return host::UnpoolGradient(stray, mask, dy, dx);
  if (dx.count() == 0) return;
  ctx.Launch(kFetchTargets, Specialization(dy.type()), Grid::Items(dx.count()), dx.count(),
             dx.shape()[1], dx.shape().count(2), dy.shape().count(2), mask, stray, dy, dx);
}

}  // namespace caffe::ops
