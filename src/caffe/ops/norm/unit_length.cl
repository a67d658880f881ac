//! types: float double half bfloat16
//! variant: TEAM=1
//! variant: TEAM=64
#include "ops/reduce/teams.clh"

INLINE real line_dot(lines_t lines, global const store_t* a, global const store_t* b,
                     local real* scratch) {
  real sum = 0;
  FOR_MY_SHARE (k, lines) sum += load(a, k * lines.inner) * load(b, k * lines.inner);
  return team_sum(sum, scratch);
}

TEAM_KERNEL void scale_to_unit_length(lines_t lines, real epsilon, global const store_t* x,
                                      index_t x_offset, global store_t* y, index_t y_offset,
                                      global real* factors, index_t factors_offset) {
  local real scratch[TEAM];
  if (team_is_idle(lines)) return;
  x += x_offset + team_start(lines);
  y += y_offset + team_start(lines);
  const real factor = 1 / sqrt(line_dot(lines, x, x, scratch) + epsilon);
  if (team_member() == 0) factors[factors_offset + team_line()] = factor;
  FOR_MY_SHARE (k, lines) store(y, k * lines.inner, factor * load(x, k * lines.inner));
}

TEAM_KERNEL void unit_length_gradient(lines_t lines, global const store_t* y, index_t y_offset,
                                      global const real* factors, index_t factors_offset,
                                      global const store_t* dy, index_t dy_offset,
                                      global store_t* dx, index_t dx_offset) {
  local real scratch[TEAM];
  if (team_is_idle(lines)) return;
  y += y_offset + team_start(lines);
  dy += dy_offset + team_start(lines);
  dx += dx_offset + team_start(lines);
  const real along = line_dot(lines, y, dy, scratch);
  const real factor = factors[factors_offset + team_line()];
  FOR_MY_SHARE (k, lines) {
    const index_t i = k * lines.inner;
    store(dx, i, factor * (load(dy, i) - load(y, i) * along));
  }
}
