// The recurrence of Cell::kResetFirstGru. With s = cont[t] * h[t - 1], and W = (W_u, W_r, W_n):
//
//     u = sigmoid(input_u + W_u s)    r = sigmoid(input_r + W_r s)    n = tanh(input_n + W_n (r s))
//
// and h[t] = u s + (1 - u) n. The gates are kept as they were before their nonlinearities. `cont`
// is 0 or 1, and there is no constant.
#pragma once

#include "caffe/ops/recurrent/recurrence.hpp"

namespace caffe::ops {

void RecurResettingFirst(Context& ctx, const Recurrence& recurrence, const Trajectory& trajectory);

/// `dc` (1 x N x H) carries what bypasses W_u and W_r, and ends as the initial state's share of it.
void RecurGradientResettingFirst(Context& ctx, const Recurrence& recurrence,
                                 const Trajectory& trajectory, const Tensor& dh, const Tensor& dz,
                                 const Tensor& dc);

/// r s at every step of a trajectory that was kept.
Tensor ResetStates(Context& ctx, const Recurrence& recurrence, const Trajectory& trajectory);

}  // namespace caffe::ops
