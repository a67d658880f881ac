//! types: float double half bfloat16
//! variant: TEAM=1
//! variant: TEAM=64
#include "ops/reduce/teams.clh"

INLINE real fiber_dot(fibers_t fibers, global const store_t* a, global const store_t* b,
                      local real* scratch) {
  real sum = 0;
  FOR_MY_SHARE (k, fibers) sum += load(a, k * fibers.inner) * load(b, k * fibers.inner);
  return team_sum(sum, scratch);
}

TEAM_KERNEL void scale_to_unit_length(fibers_t fibers, real epsilon, global const store_t* x,
                                      index_t x_offset, global store_t* y, index_t y_offset,
                                      global real* factors, index_t factors_offset) {
  local real scratch[TEAM];
  if (team_is_idle(fibers)) return;
  x += x_offset + team_start(fibers);
  y += y_offset + team_start(fibers);
  const real factor = 1 / sqrt(fiber_dot(fibers, x, x, scratch) + epsilon);
  if (team_member() == 0) factors[factors_offset + team_fiber()] = factor;
  FOR_MY_SHARE (k, fibers) store(y, k * fibers.inner, factor * load(x, k * fibers.inner));
}

TEAM_KERNEL void unit_length_gradient(fibers_t fibers, global const store_t* y, index_t y_offset,
                                      global const real* factors, index_t factors_offset,
                                      global const store_t* dy, index_t dy_offset,
                                      global store_t* dx, index_t dx_offset) {
  local real scratch[TEAM];
  if (team_is_idle(fibers)) return;
  y += y_offset + team_start(fibers);
  dy += dy_offset + team_start(fibers);
  dx += dx_offset + team_start(fibers);
  const real along = fiber_dot(fibers, y, dy, scratch);
  const real factor = factors[factors_offset + team_fiber()];
  FOR_MY_SHARE (k, fibers) {
    const index_t i = k * fibers.inner;
    store(dx, i, factor * (load(dy, i) - load(y, i) * along));
  }
}
