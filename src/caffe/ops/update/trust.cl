// The factor by which LARS and LAMB multiply each parameter's rate.
//! variant: WIDTH=2 GROUP=64 RULE=7
//! variant: WIDTH=2 GROUP=64 RULE=8

#include "ops/update/array_sum.clh"
#include "ops/update/rules.clh"
#include "ops/update/tile.clh"

// Two runs of sums of squares, with one for each tile: of the values, and of the gradients or of
// the direction that LAMB is about to take.
kernel GROUP_SIZE(GROUP, 1, 1) void measure_tiles(
    global const int* tiles, index_t tiles_offset, real momentum, real momentum2, real delta,
    real correction, real gradient_factor, real weight_decay, global const real* verdict,
    index_t verdict_offset, global const real* values, index_t values_offset,
    global const real* gradients, index_t gradients_offset, global const real* history,
    index_t history_offset, global const real* history2, index_t history2_offset, global real* sums,
    index_t sums_offset) {
  local real scratch[GROUP];
  const tile_t tile = tile_of_group(tiles + tiles_offset);
  const real factor = gradient_factor * (verdict ? verdict[verdict_offset] : 1);
  real value_squares = 0, direction_squares = 0;
  const index_t end = tile.offset + tile.count;
  for (index_t i = tile.offset + get_local_id(0) * WIDTH; i < end; i += GROUP * WIDTH) {
    split_t value, direction;
    value.all = load_realv(values, values_offset + i);
    direction.all = factor * load_realv(gradients, gradients_offset + i);
    if (RULE == LAMB) {
      realv h = load_realv(history, history_offset + i);
      realv k = load_realv(history2, history2_offset + i);
      direction.all = step_of_rule(correction, momentum, momentum2, delta, direction.all, &h, &k) +
                      weight_decay * tile.decay_multiplier * value.all;
    }
    UNROLL
    for (int lane = 0; lane < WIDTH; ++lane) {
      if (i + lane >= end) continue;
      value_squares += LANE(value, lane) * LANE(value, lane);
      direction_squares += LANE(direction, lane) * LANE(direction, lane);
    }
  }
  value_squares = group_sum(value_squares, scratch);
  direction_squares = group_sum(direction_squares, scratch);
  if (get_local_id(0) != 0) return;
  sums[sums_offset + get_group_id(0)] = value_squares;
  sums[sums_offset + get_num_groups(0) + get_group_id(0)] = direction_squares;
}

// A work-group for each parameter, which gives all of its tiles their trust.
kernel GROUP_SIZE(GROUP, 1, 1) void spread_trust(global const int* tiles, index_t tiles_offset,
                                                 global const int* first_tiles,
                                                 index_t first_tiles_offset, real coefficient,
                                                 real weight_decay, global const real* sums,
                                                 index_t sums_offset, global real* trusts,
                                                 index_t trusts_offset) {
  local real scratch[GROUP];
  first_tiles += first_tiles_offset;
  const index_t first = first_tiles[get_group_id(0)];
  const index_t count = first_tiles[get_group_id(0) + 1] - first;
  sums += sums_offset + first;
  const real norm = sqrt(sum_of_array(count, sums, scratch));
  const real direction = sqrt(sum_of_array(count, sums + first_tiles[get_num_groups(0)], scratch));
  for (index_t i = first + get_local_id(0); i < first + count; i += GROUP) {
    const real multiplier = tile_at(tiles + tiles_offset, i).decay_multiplier;
    const real trust = RULE == LAMB
                           ? norm / direction
                           : coefficient * norm / (direction + weight_decay * multiplier * norm);
    trusts[trusts_offset + i] = multiplier == 0 || norm == 0 || direction == 0 ? 1 : trust;
  }
}
