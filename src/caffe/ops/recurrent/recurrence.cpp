#include "caffe/ops/recurrent/recurrence.hpp"

#include "caffe/ops/gemm/gemm.hpp"
#include "caffe/ops/recurrent/fused.hpp"

namespace caffe::ops {
namespace {

CellState CellStateAt(const Trajectory& trajectory, Index t) {
  return {trajectory.is_kept ? trajectory.gates.Slice(t, 1) : Tensor(), trajectory.CBefore(t),
          trajectory.CBefore(t + 1)};
}

}  // namespace

void RecurBySeparateProducts(Context& ctx, const Recurrence& recurrence,
                             const Trajectory& trajectory) {
  const GemmProblem product{.m = recurrence.streams(),
                            .n = recurrence.gate_width(),
                            .k = recurrence.hidden(),
                            .transpose_b = true};
  const Tensor recurrent = ctx.Allocate({product.m, product.n}, trajectory.h.type());
  for (Index t = 0; t < recurrence.steps(); ++t) {
    Gemm(ctx, product, trajectory.HBefore(t), recurrence.weights, {recurrent});
    const GateTerms z{trajectory.gates.Slice(t, 1), recurrent, recurrence.constant,
                      recurrence.cont.Slice(t, 1)};
    StepCell(ctx, recurrence.cell, z, CellStateAt(trajectory, t), trajectory.h.Slice(t, 1));
  }
}

void RecurGradientBySeparateProducts(Context& ctx, const Recurrence& recurrence,
                                     const Trajectory& trajectory, const Tensor& dh,
                                     const Tensor& dz) {
  const GemmProblem product{
      .m = recurrence.streams(), .n = recurrence.hidden(), .k = recurrence.gate_width()};
  const Tensor dh_later = ctx.AllocateLike(trajectory.initial_h);
  const Tensor dc = trajectory.c ? ctx.AllocateLike(trajectory.CBefore(0)) : Tensor();
  for (Index t = recurrence.steps() - 1; t >= 0; --t) {
    StepGradients gradients{.dh = dh.Slice(t, 1),
                            .cont = recurrence.cont.Slice(t, 1),
                            .dz = dz.Slice(t, 1),
                            .dprevious_c = dc};
    if (t + 1 < recurrence.steps()) {
      Gemm(ctx, product, dz.Slice(t + 1, 1), recurrence.weights, {dh_later});
      gradients.dh_later = dh_later;
      gradients.cont_later = recurrence.cont.Slice(t + 1, 1);
      gradients.dc = dc;
    }
    StepCellGradient(ctx, recurrence.cell, CellStateAt(trajectory, t), gradients);
  }
}

void Recur(Context& ctx, const Recurrence& recurrence, const Trajectory& trajectory) {
  if (trajectory.h.count() == 0) return;
  if (const auto fused = FusedRecurrence::IfFaster(ctx, recurrence, Sweep::kForward)) {
    fused->Forward(trajectory);
  } else {
    RecurBySeparateProducts(ctx, recurrence, trajectory);
  }
}

void RecurGradient(Context& ctx, const Recurrence& recurrence, const Trajectory& trajectory,
                   const Tensor& dh, const Tensor& dz) {
  if (dz.count() == 0) return;
  if (const auto fused = FusedRecurrence::IfFaster(ctx, recurrence, Sweep::kBackward)) {
    fused->Backward(trajectory, dh, dz);
  } else {
    RecurGradientBySeparateProducts(ctx, recurrence, trajectory, dh, dz);
  }
}

void RecurWeightGradient(Context& ctx, const Recurrence& recurrence, const Trajectory& trajectory,
                         const Tensor& dz, const Destination& dweights) {
  const Tensor factors = ctx.AllocateLike(trajectory.h);
  if (const Index later = recurrence.steps() - 1; later >= 0) {
    ContinueStates(ctx, recurrence.cont.Slice(0, 1), trajectory.initial_h, factors.Slice(0, 1));
    ContinueStates(ctx, recurrence.cont.Slice(1, later), trajectory.h.Slice(0, later),
                   factors.Slice(1, later));
  }
  const GemmProblem product{.m = recurrence.gate_width(),
                            .n = recurrence.hidden(),
                            .k = recurrence.cont.count(),
                            .transpose_a = true};
  Gemm(ctx, product, dz, factors, dweights);
}

}  // namespace caffe::ops
