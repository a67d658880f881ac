// Chooses what runs a call.
#include "caffe/ops/attention/attention.hpp"

#include <numeric>

#include "caffe/core/parallel.hpp"
#include "caffe/ops/attention/flash/flash.hpp"
#include "caffe/ops/attention/launch.hpp"
#include "caffe/ops/copy/strides.hpp"

namespace caffe::ops {
namespace {

View ViewOfHeads(const Tensor& heads, const HeadSteps& steps) {
  return StridedView(heads.shape(), {steps.entry, steps.position, steps.head, 1});
}

/// `heads`, or if they are not dense, memory for a copy that is.
Tensor DenseStandIn(const Context& ctx, const Tensor& heads, const HeadSteps& steps) {
  return ViewOfHeads(heads, steps) == DenseView(heads.count()) ? heads : ctx.AllocateLike(heads);
}

void CopyStandIn(Context& ctx, Towards towards, const Tensor& stand_in, const Tensor& heads,
                 const HeadSteps& steps) {
  if (stand_in.memory() == heads.memory()) return;
  CopyView(ctx, towards, ViewOfHeads(heads, steps), stand_in, heads);
}

AttentionCall WithDenseOperands(Context& ctx, AttentionCall call) {
  const std::array operands = {&call.q, &call.k, &call.v};
  for (size_t i = 0; i < operands.size(); ++i) {
    const Tensor dense = DenseStandIn(ctx, *operands[i], call.steps[i]);
    CopyStandIn(ctx, Towards::kParts, dense, *operands[i], call.steps[i]);
    *operands[i] = dense;
    call.steps[i] = HeadSteps::Dense(dense.shape());
  }
  return call;
}

Tensor DeltasOnHost(const Context& ctx, const Tensor& y, const Tensor& dy) {
  Tensor deltas = ctx.Allocate(y.shape().Axes(0, 3).Append({1}), y.type());
  const Index width = y.shape()[3];
  WithRealType(y.type(), [&]<typename T>(T) {
    const T* const results = y.host<const T>().data();
    const T* const gradients = dy.host<const T>().data();
    T* const sums = deltas.host<T>().data();
    ForEachRange(deltas.count(), width, [&](IndexRange rows) {
      for (Index row = rows.first; row < rows.last; ++row) {
        const T* const first = results + row * width;
        sums[row] = std::transform_reduce(first, first + width, gradients + row * width, T{0});
      }
    });
  });
  return deltas;
}

void AttendGradientOnHost(Context& ctx, const AttentionCall& call,
                          const AttentionGradients& gradients) {
  AttentionGradients dense = gradients;
  dense.deltas = DeltasOnHost(ctx, gradients.y, gradients.dy);
  dense.dq = DenseStandIn(ctx, gradients.dq, gradients.steps[0]);
  dense.dk = DenseStandIn(ctx, gradients.dk, gradients.steps[1]);
  dense.dv = DenseStandIn(ctx, gradients.dv, gradients.steps[2]);
  host::AttendGradient(ctx, WithDenseOperands(ctx, call), dense);
  CopyStandIn(ctx, Towards::kWhole, dense.dq, gradients.dq, gradients.steps[0]);
  CopyStandIn(ctx, Towards::kWhole, dense.dk, gradients.dk, gradients.steps[1]);
  CopyStandIn(ctx, Towards::kWhole, dense.dv, gradients.dv, gradients.steps[2]);
}

void NoteAttention(const Context& ctx, const AttentionCall& call, bool is_flash, double products) {
  const auto scores =
      static_cast<double>(call.batch() * call.heads() * call.queries() * call.keys());
  ctx.Note(is_flash ? "flash_attention" : "tiled_attention",
           products * scores * static_cast<double>(call.width() + call.value_width()));
}

}  // namespace

void Attend(Context& ctx, const AttentionCall& call, const Tensor& y) {
  const std::optional<FlashAttention> flash = FlashAttention::Choose(ctx, call, y);
  NoteAttention(ctx, call, flash.has_value(), 2);
  if (flash) return flash->Attend(ctx, call, y);
  if (ctx.on_host()) return host::Attend(ctx, WithDenseOperands(ctx, call), y);
  AttendByTiles(ctx, call, y);
}

void AttendGradient(Context& ctx, const AttentionCall& call, const AttentionGradients& gradients) {
  const std::optional<FlashAttention> flash = FlashAttention::Choose(ctx, call, gradients);
  NoteAttention(ctx, call, flash.has_value(), 4);
  if (flash) return flash->AttendGradient(ctx, call, gradients);
  if (ctx.on_host()) return AttendGradientOnHost(ctx, call, gradients);
  AttendGradientByTiles(ctx, call, gradients);
}

}  // namespace caffe::ops
