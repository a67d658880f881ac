//! variant: TEAM=1
//! variant: TEAM=64
#include "ops/reduce/teams.clh"

// The host's Summand.
#define SUMMAND_VALUE 0
#define SUMMAND_MAGNITUDE 1
#define SUMMAND_SQUARE 2

// A team for each part of each line.
TEAM_KERNEL void sum_line_parts(lines_t lines, index_t parts, index_t summand, real scale,
                                global const real* x, index_t x_offset, index_t add, global real* y,
                                index_t y_offset) {
  local real scratch[TEAM];
  const index_t longest = lines.length / parts + (lines.length % parts != 0);
  const index_t skipped = team_line() % parts * longest;
  const lines_t part = {lines.count * parts, min(longest, lines.length - skipped), lines.inner};
  if (team_is_idle(part)) return;
  x += x_offset + element_at(lines, team_line() / parts, skipped);
  y += y_offset + team_line();

  real sum = 0;
  FOR_MY_SHARE (k, part) {
    const real value = x[k * part.inner];
    sum += summand == SUMMAND_VALUE    ? value
           : summand == SUMMAND_SQUARE ? value * value
                                       : fabs(value);
  }
  sum = scale * team_sum(sum, scratch);
  if (team_member() == 0) *y = add ? *y + sum : sum;
}

kernel void sum_lines_gradient(lines_t lines, index_t summand, real scale, global const real* x,
                               index_t x_offset, global const real* dy, index_t dy_offset,
                               global real* dx, index_t dx_offset) {
  const index_t i = get_global_id(0);
  if (i >= lines.count * lines.length) return;
  real slope = 1;
  if (summand == SUMMAND_MAGNITUDE) slope = sign(x[x_offset + i]);
  if (summand == SUMMAND_SQUARE) slope = 2 * x[x_offset + i];
  dx[dx_offset + i] = scale * dy[dy_offset + line_of(lines, i)] * slope;
}

typedef struct {
  real key;
  index_t k;
} rank_t;

INLINE bool outranks(rank_t a, rank_t b) { return a.key > b.key || (a.key == b.key && a.k > b.k); }

// The best of the ranks that the team's members hold.
INLINE rank_t team_best(rank_t mine, local rank_t* ranks) {
#if TEAM > 1
  const index_t member = team_member();
  barrier(CLK_LOCAL_MEM_FENCE);
  ranks[member] = mine;
  for (index_t reach = TEAM / 2; reach > 0; reach /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (member < reach && outranks(ranks[member + reach], ranks[member])) {
      ranks[member] = ranks[member + reach];
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  return ranks[0];
#else
  return mine;
#endif
}

// Each round finds the best element that the last round's winner outranks.
TEAM_KERNEL void select_largest(lines_t lines, index_t places, index_t indices, index_t values,
                                index_t prefers_first, global const real* x, index_t x_offset,
                                global real* y, index_t y_offset) {
  local rank_t ranks[TEAM];
  if (team_is_idle(lines)) return;
  const lines_t result = {lines.count, (indices + values) * places, lines.inner};
  x += x_offset + team_start(lines);
  y += y_offset + team_start(result);

  rank_t winner = {INFINITY, lines.length};
  for (index_t place = 0; place < places; ++place) {
    rank_t best = {-INFINITY, -1};
    FOR_MY_SHARE (k, lines) {
      const real value = x[k * lines.inner];
      const rank_t rank = {isnan(value) ? INFINITY : value,
                           prefers_first ? lines.length - 1 - k : k};
      if (outranks(winner, rank) && outranks(rank, best)) best = rank;
    }
    winner = team_best(best, ranks);
    if (team_member() == 0) {
      const index_t k = prefers_first ? lines.length - 1 - winner.k : winner.k;
      if (indices) y[place * lines.inner] = k;
      if (values) y[(indices * places + place) * lines.inner] = x[k * lines.inner];
    }
  }
}
