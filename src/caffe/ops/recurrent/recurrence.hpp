// The part of a recurrent layer that must go step by step. For T steps of N streams of H units,
//
//     z[t] = input[t] + constant + cont[t] * W h[t - 1]
//
// and a Cell turns z[t] into h[t]. Tensors are row-major, with the types that cell.hpp states.
#pragma once

#include "caffe/ops/recurrent/cell.hpp"

namespace caffe::ops {

struct Recurrence {
  Cell cell;
  Tensor weights;   ///< W: GatesOf(cell) * H rows of H, in the type of h.
  Tensor cont;      ///< T x N.
  Tensor constant;  ///< Optional: the gates of one step. The gradient does not read it.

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

void Recur(Context& ctx, const Recurrence& recurrence, const Trajectory& trajectory);

/// Writes the gradient of z at every step. `dh` is what reaches h from outside the recurrence.
void RecurGradient(Context& ctx, const Recurrence& recurrence, const Trajectory& trajectory,
                   const Tensor& dh, const Tensor& dz);

/// The same two with a product and then the cells for each step: the host's reference. On a device
/// they take double, and steps so large that their launches cost little beside them.
void RecurBySeparateProducts(Context& ctx, const Recurrence& recurrence,
                             const Trajectory& trajectory);
void RecurGradientBySeparateProducts(Context& ctx, const Recurrence& recurrence,
                                     const Trajectory& trajectory, const Tensor& dh,
                                     const Tensor& dz);

/// The gradient of W, as one product over all steps. It is `real`.
void RecurWeightGradient(Context& ctx, const Recurrence& recurrence, const Trajectory& trajectory,
                         const Tensor& dz, const Destination& dweights);

}  // namespace caffe::ops
