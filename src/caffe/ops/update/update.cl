// One step of a solver for every parameter of a block. With a 16-bit store_t, the new values are
// also written in that type.
//! types: float double half bfloat16
//! variant: WIDTH=4 GROUP=64 RULE=0
//! variant: WIDTH=2 GROUP=64 RULE=5
//! variant: WIDTH=4 GROUP=64 RULE=8

#include "ops/update/rules.clh"
#include "ops/update/tile.clh"

kernel GROUP_SIZE(GROUP, 1, 1) void update_parameters(
    global const int* tiles, index_t tiles_offset, real rate, real momentum, real momentum2,
    real delta, real correction, real average_share, real gradient_factor, real weight_decay,
    index_t decay_is_l1, index_t keep_update, global const real* verdict, index_t verdict_offset,
    global const real* loss, index_t loss_offset, global const int* faults, index_t number,
    global int* first_skipped, index_t first_skipped_offset, global const real* trusts,
    index_t trusts_offset, global real* restrict values, index_t values_offset,
    global real* restrict gradients, index_t gradients_offset, global real* restrict history,
    index_t history_offset, global real* restrict history2, index_t history2_offset,
    global real* restrict average, index_t average_offset, global store_t* restrict narrow_values,
    index_t narrow_offset) {
  const tile_t tile = tile_of_group(tiles + tiles_offset);
  const real factor = gradient_factor * (verdict ? verdict[verdict_offset] : 1);
  const bool is_faulty = faults && *faults != 0;
  if (is_faulty && get_global_id(0) == 0 && first_skipped[first_skipped_offset] == 0) {
    first_skipped[first_skipped_offset] = number;
  }
  const bool takes_step = !is_faulty && factor >= 0 && (!loss || isfinite(loss[loss_offset]));
  const real decay = weight_decay * tile.decay_multiplier;
  rate *= tile.rate_multiplier;
  if (RULE == LARS || RULE == LAMB) rate *= trusts[trusts_offset + get_group_id(0)];
  const index_t end = tile.offset + tile.count;
  for (index_t i = tile.offset + get_local_id(0) * WIDTH; i < end; i += GROUP * WIDTH) {
    realv value = load_realv(values, values_offset + i);
    realv change = 0;
    if (takes_step) {
      realv g = factor * load_realv(gradients, gradients_offset + i);
      realv h = load_realv(history, history_offset + i);
      realv k = KEEPS_SECOND_HISTORY ? load_realv(history2, history2_offset + i) : (realv)0;
      if (DECOUPLES_DECAY) {
        change = step_of_rule(correction, momentum, momentum2, delta, g, &h, &k);
        if (decay != 0) change += decay * value;
        change *= rate;
      } else {
        if (decay != 0) g += decay * (decay_is_l1 ? sign(value) : value);
        change = step_of_rule(rate, momentum, momentum2, delta, g, &h, &k);
      }
      value -= change;
      store_realv(values, values_offset + i, value);
      store_realv(history, history_offset + i, h);
      if (KEEPS_SECOND_HISTORY) store_realv(history2, history2_offset + i, k);
    }
    if (average && !is_faulty) {
      const realv before = load_realv(average, average_offset + i);
      store_realv(average, average_offset + i, before + average_share * (value - before));
    }
    if (keep_update) store_realv(gradients, gradients_offset + i, change);
    if (STORE_BYTES == 2) storev(narrow_values, narrow_offset + i, value);
  }
}
