#include "caffe/core/transfer.hpp"
#include "caffe/ops/norm/channel_finish.hpp"
#include "caffe/ops/norm/prelu.hpp"
#include "caffe/ops/simd/dispatch.hpp"

namespace caffe::ops {
namespace {

constexpr Kernel<ChannelWalk, In, In, Out> kPreluForward{"ops/norm/prelu.cl", "prelu_forward"};
constexpr Kernel<ChannelWalk, In, In, In, Out, Out> kPreluBackward{"ops/norm/prelu.cl",
                                                                   "prelu_backward"};

}  // namespace

void ParametricRectify(Context& ctx, const Tensor& x, const Tensor& slopes, const Tensor& y) {
  if (TakesFastHost(ctx, x)) return fast_host::ParametricRectify(x, slopes, y);
  if (ctx.on_host()) return host::ParametricRectify(x, slopes, y);
  if (x.count() == 0) return;
  const ChannelWalk::Extents extents = ChannelWalk::Over(x);
  const Index width = VectorWidth(extents.columns, {x, y, slopes});
  const ChannelWalk walk(ctx.device_info(), x.type(), extents, width,
                         ChannelWalk::kGroupsForElements);
  ctx.Launch(kPreluForward, walk.specialization(), walk.grid(), walk, x, slopes, y);
}

void ParametricRectifyGradient(Context& ctx, const Tensor& x, const Tensor& slopes,
                               const Tensor& dy, const Tensor& dx, const Destination& dslopes) {
  if (TakesFastHost(ctx, dy)) {
    return fast_host::ParametricRectifyGradient(x, slopes, dy, dx, dslopes);
  }
  if (ctx.on_host()) return host::ParametricRectifyGradient(x, slopes, dy, dx, dslopes);
  if (x.count() == 0) {
    if (dslopes && !dslopes.add) Fill(ctx, dslopes.tensor, 0);
    return;
  }
  const ChannelWalk::Extents extents = ChannelWalk::Over(x);
  const Index width = VectorWidth(extents.columns, {x, dy, dx, slopes});
  const ChannelWalk walk(ctx.device_info(), x.type(), extents, width, ChannelWalk::kGroupsForSums);
  const Tensor partials = ctx.Allocate({walk.parts(), 1, walk.channels()}, slopes.type());
  ctx.Launch(kPreluBackward, walk.specialization(), walk.grid(), walk, x, slopes, dy, dx, partials);
  if (dslopes) GradientStep{partials, 1, {}, {.beta = dslopes}}.Run(ctx);
}

}  // namespace caffe::ops
