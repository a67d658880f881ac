//! types: float double half bfloat16
//! variant: TEAM=1
//! variant: TEAM=64
#include "ops/reduce/teams.clh"

// The host's Fold.
#define FOLD_SUM 0
#define FOLD_PRODUCT 1
#define FOLD_MAX 2

INLINE real folded(index_t fold, real a, real b) {
  if (fold == FOLD_SUM) return a + b;
  if (fold == FOLD_PRODUCT) return a * b;
  return (fold == FOLD_MAX ? a < b : a > b) || isnan(b) ? b : a;
}

TEAM_KERNEL void fold_lines(lines_t lines, index_t fold, real start, global const store_t* x,
                            index_t x_offset, global real* y, index_t y_offset) {
  if (team_is_idle(lines)) return;
  x += x_offset + team_start(lines);
  real total = start;
  FOR_MY_SHARE (k, lines) total = folded(fold, total, load(x, k * lines.inner));
#if TEAM > 1
  local real totals[TEAM];
  totals[team_member()] = total;
  for (index_t reach = TEAM / 2; reach > 0; reach /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (team_member() < reach) {
      totals[team_member()] = total = folded(fold, total, totals[team_member() + reach]);
    }
  }
#endif
  if (team_member() == 0) y[y_offset + team_line()] = total;
}

kernel void sum_running(lines_t lines, index_t is_exclusive, index_t is_reversed,
                        global const store_t* x, index_t x_offset, global real* y,
                        index_t y_offset) {
  if (get_global_id(0) >= lines.count) return;
  real total = 0;
  for (index_t k = 0; k < lines.length; ++k) {
    const index_t at = element_at(lines, get_global_id(0), is_reversed ? lines.length - 1 - k : k);
    const real next = total + load(x + x_offset, at);
    y[y_offset + at] = is_exclusive ? total : next;
    total = next;
  }
}
