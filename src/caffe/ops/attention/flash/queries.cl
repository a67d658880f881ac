// The gradient of the queries, and if asked that of the scores. It leaves keys.cl the `terms` of
// each query: its two normalizers, and its *delta*, the mean gradient of its weights.
//
// A delta is the sum of dy * y, but y is rounded, and where one weight is near 1 nearly all
// cancels. The gradients of a query's scores add up to what its delta is off by, which is put right
// at the end.
//! types: half bfloat16
//! variant: UNIT=0 WARPS=2 BLOCKS=1 STRIDE=32 PART=16 HEAD=16 MASKED=1
//! ptx: sm_80 half UNIT=1 WARPS=4 BLOCKS=1 STRIDE=64 PART=32 HEAD=64 MASKED=1
#define OWNS_KEYS false
#define OWN_TILES 3
#define EXTRA_BYTES 0
#include "ops/attention/flash/walk.clh"

INLINE void store_slopes(const work_t* w, const float* slopes, index_t part,
                         global float* dscores) {
  FOR_EACH (i, SUMS_OF(PART)) {
    const index_t query = w->warp_first + row_of(i), key = part + column_of(i);
    if (query >= w->sizes.queries || key >= w->sizes.keys) continue;
    dscores[query_by_head(w, query) * w->sizes.keys + key] = slopes[i];
  }
}

kernel GROUP_SIZE(ITEMS, 1, 1) void flash_query_gradient(
    ATTENTION_PARAMETERS, global const float* normalizers, index_t normalizers_offset,
    global const store_t* y, index_t y_offset, global const store_t* dy, index_t dy_offset,
    global float* terms, index_t terms_offset, global store_t* dq, index_t dq_offset,
    global float* dscores, index_t dscores_offset) {
  BEGIN_WORK(w);
  const matrix_t keys = head_of(&w, k + k_offset, sizes.k, sizes.keys, sizes.width);
  const matrix_t values = head_of(&w, v + v_offset, sizes.v, sizes.keys, sizes.value_width);
  const bool stores_slopes = MASKED && dscores != 0;
  const int2 walk = walk_of_group(&w, stores_slopes), own_walk = walk_of_warp(&w, stores_slopes);
  fetch_own(&w, 0, head_of(&w, q + q_offset, sizes.q, sizes.queries, sizes.width));
  fetch_own(&w, 1, head_of(&w, dy + dy_offset, sizes.y, sizes.queries, sizes.value_width));
  fetch_own(&w, 2, head_of(&w, y + y_offset, sizes.y, sizes.queries, sizes.value_width));
  fetch_walked(&w, walk, 0, keys, values);
  float shifts[LANE_ROWS], factors[LANE_ROWS], deltas[LANE_ROWS];
  FOR_EACH (slot, LANE_ROWS) {
    const index_t query = min(w.warp_first + row_of_slot(slot), sizes.queries - 1);
    global const float* const pair = normalizers + normalizers_offset + normalizers_of(&w, query);
    shifts[slot] = pair[0];
    factors[slot] = pair[1];
  }
  await_tiles();
  uint queries[WORDS_OF(HEAD)], gradients[WORDS_OF(HEAD)], outputs[WORDS_OF(HEAD)];
  load_factor(queries, HEAD, warp_tile(&w, 0), false, w.board);
  load_factor(gradients, HEAD, warp_tile(&w, 1), false, w.board);
  load_factor(outputs, HEAD, warp_tile(&w, 2), false, w.board);
  multiply_rows(deltas, gradients, outputs, HEAD, w.board);

  float results[SUMS_OF(HEAD)], mean_keys[SUMS_OF(HEAD)], errors[LANE_ROWS];
  clear_sums(results, HEAD);
  clear_sums(mean_keys, HEAD);
  FOR_EACH (slot, LANE_ROWS) errors[slot] = 0;
  FOR_EACH_STAGE (first, walk) {
    await_tiles();
    if (first + STRIDE < walk.y) fetch_walked(&w, walk, first + STRIDE, keys, values);
    FOR_EACH_PART (part, first, own_walk) {
      float scores[SUMS_OF(PART)], slopes[SUMS_OF(PART)];
      clear_sums(slopes, PART);
      multiply_add(slopes, PART, gradients, HEAD, walked_tile(&w, walk, 1, part), false, w.board);
      score(&w, scores, queries, walked_tile(&w, walk, 0, part), part);
      FOR_EACH (i, SUMS_OF(PART)) {
        const int slot = slot_of(i);
        scores[i] = rough_exp(scores[i] - shifts[slot]) * factors[slot];
        slopes[i] = scores[i] * (slopes[i] - deltas[slot]);
        errors[slot] += slopes[i];
      }
      if (stores_slopes) store_slopes(&w, slopes, part, dscores + dscores_offset);
      add_weighted(&w, results, slopes, walked_tile(&w, walk, 0, part));
      add_weighted(&w, mean_keys, scores, walked_tile(&w, walk, 0, part));
    }
  }

  combine_rows(errors, true, w.board);
  FOR_EACH (slot, LANE_ROWS) {
    const index_t query = w.warp_first + row_of_slot(slot);
    if (query >= sizes.queries || !leads_its_rows()) continue;
    ((global float4*)(terms + terms_offset))[query_by_head(&w, query)] =
        (float4)(shifts[slot], factors[slot], deltas[slot] + errors[slot], 0);
  }
  FOR_EACH (i, SUMS_OF(HEAD)) results[i] = (results[i] - errors[slot_of(i)] * mean_keys[i]) * scale;
  await_tiles();
  stage_sums(warp_tile(&w, 0), results, HEAD);
  barrier(CLK_LOCAL_MEM_FENCE);
  store_own(&w, 0, head_of(&w, dq + dq_offset, sizes.dq, sizes.queries, sizes.width));
}
