//! variant: TEAM=1
//! variant: TEAM=64
#include "ops/reduce/fibers.clh"

TEAM_KERNEL void softmax(fibers_t fibers, global const real* x, index_t x_offset, global real* y,
                         index_t y_offset) {
  local real scratch[TEAM];
  if (team_is_idle(fibers)) return;
  x += x_offset + team_start(fibers);
  y += y_offset + team_start(fibers);

  real largest = -INFINITY;
  FOR_MY_SHARE (k, fibers) largest = fmax(largest, x[k * fibers.inner]);
  largest = team_max(largest, scratch);

  real sum = 0;
  FOR_MY_SHARE (k, fibers) sum += exp(x[k * fibers.inner] - largest);
  sum = team_sum(sum, scratch);

  FOR_MY_SHARE (k, fibers) y[k * fibers.inner] = exp(x[k * fibers.inner] - largest) / sum;
}

TEAM_KERNEL void softmax_gradient(fibers_t fibers, global const real* y, index_t y_offset,
                                  global const real* dy, index_t dy_offset, global real* dx,
                                  index_t dx_offset) {
  local real scratch[TEAM];
  if (team_is_idle(fibers)) return;
  y += y_offset + team_start(fibers);
  dy += dy_offset + team_start(fibers);
  dx += dx_offset + team_start(fibers);

  real sum = 0;
  FOR_MY_SHARE (k, fibers) sum += dy[k * fibers.inner] * y[k * fibers.inner];
  sum = team_sum(sum, scratch);

  FOR_MY_SHARE (k, fibers) {
    const index_t i = k * fibers.inner;
    dx[i] = y[i] * (dy[i] - sum);
  }
}
