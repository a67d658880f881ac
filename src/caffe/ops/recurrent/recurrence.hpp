// The part of a recurrent layer that must go step by step. For T steps of N streams of H units,
//
//     z[t] = input[t] + constant + cont[t] * W h[t - 1]
//
// and a Cell turns z[t] into h[t]. Tensors are row-major, with the types that cell.hpp states.
#pragma once

#include "caffe/ops/recurrent/cell.hpp"

namespace caffe::ops {

class ConvCache;

struct Recurrence {
  Cell cell;
  Tensor weights;   ///< W: GatesOf(cell) * H rows of H, in the type of h.
  Tensor cont;      ///< T x N.
  Tensor constant;  ///< Optional: the gates of one step. The gradient does not read it.
  CellLimits limits;
  /// Where the fast host may keep W packed; may be null.
  ConvCache* cache = nullptr;

  Index steps() const { return cont.shape()[0]; }
  Index streams() const { return cont.shape()[1]; }
  Index hidden() const { return weights.shape()[1]; }
  Index gate_width() const { return weights.shape()[0]; }
};

/// What a recurrence starts from, and what it goes through.
struct Trajectory {
  /// Whether a gradient follows, for which every step's gates and c are kept.
  bool is_kept = true;
  Tensor gates;      ///< T x N x gates. Starts as the input.
  Tensor initial_h;  ///< 1 x N x H.
  Tensor h;          ///< T x N x H.
  /// For a cell that has one: (T + 1) x N x H if kept, else 1 x N x H. Starts with the initial c.
  Tensor c;

  Tensor HBefore(Index t) const { return t == 0 ? initial_h : h.Slice(t - 1, 1); }
  Tensor CBefore(Index t) const { return c ? c.Slice(is_kept ? t : 0, 1) : Tensor(); }
};

/// What enters and leaves a backward sweep by way of c. Both are optional.
struct GradientsOfC {
  Tensor outside;  ///< T x N x H: what reaches each step's c from outside the recurrence.
  Tensor initial;  ///< 1 x N x H. Written, unless there are no steps.

  /// Where the gradient of c passes from step to step, if there is a c.
  Tensor Carrier(const Context& ctx, const Trajectory& trajectory) const;
};

void Recur(Context& ctx, const Recurrence& recurrence, const Trajectory& trajectory);

/// Whether Recur takes the fast host's sweep. That needs no rows in W for a GRU's last gate.
bool RecursInVectors(const Context& ctx, const Recurrence& recurrence);

namespace fast_host {
void Recur(const Context& ctx, const Recurrence& recurrence, const Trajectory& trajectory);
}  // namespace fast_host

/// Writes the gradient of z at every step. `dh` is what reaches h from outside the recurrence.
void RecurGradient(Context& ctx, const Recurrence& recurrence, const Trajectory& trajectory,
                   const Tensor& dh, const Tensor& dz, const GradientsOfC& dc = {});

/// The same two with a product and then the cells for each step: the host's reference. On a device
/// they take double, limits, and steps so large that their launches cost little beside them.
void RecurBySeparateProducts(Context& ctx, const Recurrence& recurrence,
                             const Trajectory& trajectory);
void RecurGradientBySeparateProducts(Context& ctx, const Recurrence& recurrence,
                                     const Trajectory& trajectory, const Tensor& dh,
                                     const Tensor& dz, const GradientsOfC& dc = {});

/// What the first step's gates pass back to the initial h, if its `cont` is 1. There is such a
/// step.
void RecurInitialGradient(Context& ctx, const Recurrence& recurrence, const Tensor& dz,
                          const Tensor& dinitial_h);

/// The gradient of W, as one product over all steps. It is `real`. For Cell::kGru it lacks
/// the last gate's rows, which are zeros in W.
void RecurWeightGradient(Context& ctx, const Recurrence& recurrence, const Trajectory& trajectory,
                         const Tensor& dz, const Destination& dweights);

}  // namespace caffe::ops
