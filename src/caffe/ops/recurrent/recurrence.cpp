#include "caffe/ops/recurrent/recurrence.hpp"

#include "caffe/ops/copy/view.hpp"
#include "caffe/ops/gemm/gemm.hpp"
#include "caffe/ops/recurrent/fused.hpp"
#include "caffe/ops/recurrent/reset_first.hpp"

namespace caffe::ops {
namespace {

CellState CellStateAt(const Recurrence& recurrence, const Trajectory& trajectory, Index t) {
  return {trajectory.is_kept ? trajectory.gates.Slice(t, 1) : Tensor(), trajectory.CBefore(t),
          trajectory.CBefore(t + 1), recurrence.limits};
}

/// A copy of the gates [first, first + count) of each row.
Tensor SomeGates(Context& ctx, const Tensor& z, Index hidden, Index first, Index count) {
  Tensor some = ctx.Allocate({z.shape()[0], z.shape()[1], count * hidden}, z.format());
  CopyWindow(ctx, Towards::kParts, {0, 0, first * hidden}, some, z);
  return some;
}

void SumOuterProducts(Context& ctx, const Tensor& dz, const Tensor& factors,
                      const Destination& dweights) {
  const GemmProblem product{.m = dz.shape()[2],
                            .n = factors.shape()[2],
                            .k = dz.shape().count(0, 2),
                            .transpose_a = true};
  Gemm(ctx, product, dz, factors, dweights);
}

}  // namespace

Tensor GradientsOfC::Carrier(const Context& ctx, const Trajectory& trajectory) const {
  return initial || !trajectory.c ? initial : ctx.AllocateLike(trajectory.CBefore(0));
}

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
    StepCell(ctx, recurrence.cell, z, CellStateAt(recurrence, trajectory, t),
             trajectory.h.Slice(t, 1));
  }
}

void RecurGradientBySeparateProducts(Context& ctx, const Recurrence& recurrence,
                                     const Trajectory& trajectory, const Tensor& dh,
                                     const Tensor& dz, const GradientsOfC& dc) {
  const GemmProblem product{
      .m = recurrence.streams(), .n = recurrence.hidden(), .k = recurrence.gate_width()};
  const Tensor dh_later = ctx.AllocateLike(trajectory.initial_h);
  const Tensor carried = dc.Carrier(ctx, trajectory);
  for (Index t = recurrence.steps() - 1; t >= 0; --t) {
    StepGradients gradients{.dh = dh.Slice(t, 1),
                            .cont = recurrence.cont.Slice(t, 1),
                            .dc_outside = dc.outside ? dc.outside.Slice(t, 1) : Tensor(),
                            .dz = dz.Slice(t, 1),
                            .dprevious_c = carried};
    if (t + 1 < recurrence.steps()) {
      Gemm(ctx, product, dz.Slice(t + 1, 1), recurrence.weights, {dh_later});
      gradients.dh_later = dh_later;
      gradients.cont_later = recurrence.cont.Slice(t + 1, 1);
      gradients.dc = carried;
    }
    StepCellGradient(ctx, recurrence.cell, CellStateAt(recurrence, trajectory, t), gradients);
  }
}

void Recur(Context& ctx, const Recurrence& recurrence, const Trajectory& trajectory) {
  if (trajectory.h.count() == 0) return;
  if (RecursInVectors(ctx, recurrence)) return fast_host::Recur(ctx, recurrence, trajectory);
  if (recurrence.cell == Cell::kResetFirstGru)
    return RecurResettingFirst(ctx, recurrence, trajectory);
  if (const auto fused = FusedRecurrence::IfFaster(ctx, recurrence, Sweep::kForward)) {
    fused->Forward(trajectory);
  } else {
    RecurBySeparateProducts(ctx, recurrence, trajectory);
  }
}

void RecurGradient(Context& ctx, const Recurrence& recurrence, const Trajectory& trajectory,
                   const Tensor& dh, const Tensor& dz, const GradientsOfC& dc) {
  if (dz.count() == 0) return;
  if (recurrence.cell == Cell::kResetFirstGru) {
    return RecurGradientResettingFirst(ctx, recurrence, trajectory, dh, dz,
                                       dc.Carrier(ctx, trajectory));
  }
  if (const auto fused = FusedRecurrence::IfFaster(ctx, recurrence, Sweep::kBackward)) {
    fused->Backward(trajectory, dh, dz, dc);
  } else {
    RecurGradientBySeparateProducts(ctx, recurrence, trajectory, dh, dz, dc);
  }
}

void RecurInitialGradient(Context& ctx, const Recurrence& recurrence, const Tensor& dz,
                          const Tensor& dinitial_h) {
  const Index hidden = recurrence.hidden();
  // The candidate of a GRU that resets first passes its share back through c.
  const Tensor first = recurrence.cell == Cell::kResetFirstGru
                           ? SomeGates(ctx, dz.Slice(0, 1), hidden, 0, 2)
                           : dz.Slice(0, 1);
  const Index width = first.shape()[2];
  Gemm(ctx, {.m = recurrence.streams(), .n = hidden, .k = width}, first,
       recurrence.weights.Slice(0, width), {dinitial_h});
}

void RecurWeightGradient(Context& ctx, const Recurrence& recurrence, const Trajectory& trajectory,
                         const Tensor& dz, const Destination& dweights) {
  const Tensor factors = ctx.AllocateLike(trajectory.h);
  if (const Index later = recurrence.steps() - 1; later >= 0) {
    ContinueStates(ctx, recurrence.cont.Slice(0, 1), trajectory.initial_h, factors.Slice(0, 1));
    ContinueStates(ctx, recurrence.cont.Slice(1, later), trajectory.h.Slice(0, later),
                   factors.Slice(1, later));
  }
  const Index hidden = recurrence.hidden();
  const auto learn = [&](Index first, Index count, const Tensor& from) {
    SumOuterProducts(ctx, SomeGates(ctx, dz, hidden, first, count), from,
                     {dweights.tensor.Slice(first * hidden, count * hidden), dweights.add});
  };
  if (recurrence.cell == Cell::kGru) {
    learn(0, 3, factors);
  } else if (recurrence.cell == Cell::kResetFirstGru) {
    learn(0, 2, factors);
    learn(2, 1, ResetStates(ctx, recurrence, trajectory));
  } else {
    SumOuterProducts(ctx, dz, factors, dweights);
  }
}

}  // namespace caffe::ops
