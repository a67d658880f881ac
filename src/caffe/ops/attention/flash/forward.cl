// Attention on a matrix unit. The sums of a query are scaled down whenever a larger score turns up.
//! types: half bfloat16
//! variant: UNIT=0 WARPS=2 BLOCKS=1 STRIDE=32 PART=16 HEAD=16 MASKED=1
//! ptx: sm_80 bfloat16 UNIT=1 WARPS=4 BLOCKS=1 STRIDE=64 PART=32 HEAD=64 MASKED=1
#define OWNS_KEYS false
#define OWN_TILES 1
#define EXTRA_BYTES 0
#include "ops/attention/flash/walk.clh"

INLINE float shift_for(float largest) { return largest == -INFINITY ? 0 : largest; }

// Turns scores into weights, and brings what has been summed so far to the same shift. `totals`
// are those of the lane's own weights.
INLINE void weigh(const work_t* w, float* scores, float* largest, float* totals, float* results) {
  float newest[LANE_ROWS], shrink[LANE_ROWS];
  FOR_EACH (slot, LANE_ROWS) newest[slot] = largest[slot];
  FOR_EACH (i, SUMS_OF(PART)) newest[slot_of(i)] = fmax(newest[slot_of(i)], scores[i]);
  combine_rows(newest, false, w->board);
  FOR_EACH (slot, LANE_ROWS) {
    shrink[slot] = rough_exp(largest[slot] - shift_for(newest[slot]));
    largest[slot] = newest[slot];
    totals[slot] *= shrink[slot];
  }
  FOR_EACH (i, SUMS_OF(PART)) {
    scores[i] = rough_exp(scores[i] - shift_for(largest[slot_of(i)]));
    totals[slot_of(i)] += scores[i];
  }
  FOR_EACH (i, SUMS_OF(HEAD)) results[i] *= shrink[slot_of(i)];
}

kernel GROUP_SIZE(ITEMS, 1, 1) void flash_attend(ATTENTION_PARAMETERS, global float* normalizers,
                                                 index_t normalizers_offset, global store_t* y,
                                                 index_t y_offset) {
  BEGIN_WORK(w);
  const matrix_t keys = head_of(&w, k + k_offset, sizes.k, sizes.keys, sizes.width);
  const matrix_t values = head_of(&w, v + v_offset, sizes.v, sizes.keys, sizes.value_width);
  const int2 walk = walk_of_group(&w, false), own_walk = walk_of_warp(&w, false);
  fetch_own(&w, 0, head_of(&w, q + q_offset, sizes.q, sizes.queries, sizes.width));
  fetch_walked(&w, walk, 0, keys, values);
  await_tiles();
  uint queries[WORDS_OF(HEAD)];
  load_factor(queries, HEAD, warp_tile(&w, 0), false, w.board);

  float results[SUMS_OF(HEAD)], largest[LANE_ROWS], totals[LANE_ROWS];
  clear_sums(results, HEAD);
  FOR_EACH (slot, LANE_ROWS) largest[slot] = -INFINITY, totals[slot] = 0;
  FOR_EACH_STAGE (first, walk) {
    await_tiles();
    if (first + STRIDE < walk.y) fetch_walked(&w, walk, first + STRIDE, keys, values);
    FOR_EACH_PART (part, first, own_walk) {
      float weights[SUMS_OF(PART)];
      score(&w, weights, queries, walked_tile(&w, walk, 0, part), part);
      weigh(&w, weights, largest, totals, results);
      add_weighted(&w, results, weights, walked_tile(&w, walk, 1, part));
    }
  }

  combine_rows(totals, true, w.board);
  FOR_EACH (slot, LANE_ROWS) {
    totals[slot] = totals[slot] == 0 ? 0 : native_recip(totals[slot]);
    const index_t query = w.warp_first + row_of_slot(slot);
    if (query >= sizes.queries || !leads_its_rows()) continue;
    global float* const pair = normalizers + normalizers_offset + normalizers_of(&w, query);
    pair[0] = shift_for(largest[slot]);
    pair[1] = totals[slot];
  }
  FOR_EACH (i, SUMS_OF(HEAD)) results[i] *= totals[slot_of(i)];
  await_tiles();
  stage_sums(warp_tile(&w, 0), results, HEAD);
  barrier(CLK_LOCAL_MEM_FENCE);
  store_own(&w, 0, head_of(&w, y + y_offset, sizes.y, sizes.queries, sizes.value_width));
}
