// The gradients of the keys and the values, from the `terms` that queries.cl has left. The scores
// are worked out a second time, transposed, so that no two groups add to one sum.
//! types: half bfloat16
//! variant: UNIT=0 WARPS=2 BLOCKS=1 STRIDE=32 PART=16 HEAD=16 MASKED=1
//! ptx: sm_80 bfloat16 UNIT=1 WARPS=4 BLOCKS=1 STRIDE=32 PART=16 HEAD=80 MASKED=0
#define OWNS_KEYS true
#define OWN_TILES 2
#define EXTRA_BYTES (STRIDE * 16)
#include "ops/attention/flash/walk.clh"

#if STRIDE > ITEMS
#error each item copies the terms of at most one query
#endif

// Those of the stage that starts at `first`.
INLINE local float4* staged_terms(const work_t* w, int2 walk, index_t first) {
  return (local float4*)walked_tile(w, walk, 2, first).start;
}

INLINE void fetch_queries(const work_t* w, int2 walk, index_t first, matrix_t queries,
                          matrix_t gradients, global const float4* terms) {
  fetch_walked(w, walk, first, queries, gradients);
  const int i = get_local_id(0);
  if (i >= STRIDE) return;
  copy_bytes((local char*)(staged_terms(w, walk, first) + i),
             (global const store_t*)(terms + query_by_head(w, first + i)),
             first + i < w->sizes.queries, 16, false);
}

kernel GROUP_SIZE(ITEMS, 1,
                  1) void flash_key_value_gradient(ATTENTION_PARAMETERS, global const store_t* dy,
                                                   index_t dy_offset, global const float* terms,
                                                   index_t terms_offset, global store_t* dk,
                                                   index_t dk_offset, global store_t* dv,
                                                   index_t dv_offset) {
  BEGIN_WORK(w);
  const matrix_t queries = head_of(&w, q + q_offset, sizes.q, sizes.queries, sizes.width);
  const matrix_t gradients = head_of(&w, dy + dy_offset, sizes.y, sizes.queries, sizes.value_width);
  global const float4* const all_terms = (global const float4*)(terms + terms_offset);
  const int2 walk = walk_of_group(&w, false), own_walk = walk_of_warp(&w, false);
  fetch_own(&w, 0, head_of(&w, k + k_offset, sizes.k, sizes.keys, sizes.width));
  fetch_own(&w, 1, head_of(&w, v + v_offset, sizes.v, sizes.keys, sizes.value_width));
  fetch_queries(&w, walk, walk.x, queries, gradients, all_terms);
  await_tiles();
  uint keys[WORDS_OF(HEAD)], values[WORDS_OF(HEAD)];
  if (HOLDS_FACTORS) {
    load_factor(keys, HEAD, warp_tile(&w, 0), false, w.board);
    load_factor(values, HEAD, warp_tile(&w, 1), false, w.board);
  }

  float of_keys[SUMS_OF(HEAD)], of_values[SUMS_OF(HEAD)];
  clear_sums(of_keys, HEAD);
  clear_sums(of_values, HEAD);
  FOR_EACH_STAGE (first, walk) {
    await_tiles();
    if (first + STRIDE < walk.y) {
      fetch_queries(&w, walk, first + STRIDE, queries, gradients, all_terms);
    }
    FOR_EACH_PART (part, first, own_walk) {
      float weights[SUMS_OF(PART)], slopes[SUMS_OF(PART)];
      clear_sums(slopes, PART);
      if (!HOLDS_FACTORS) load_factor(values, HEAD, warp_tile(&w, 1), false, w.board);
      multiply_add(slopes, PART, values, HEAD, walked_tile(&w, walk, 1, part), false, w.board);
      if (!HOLDS_FACTORS) load_factor(keys, HEAD, warp_tile(&w, 0), false, w.board);
      score(&w, weights, keys, walked_tile(&w, walk, 0, part), part);
      local const float4* const own_terms = staged_terms(&w, walk, first) + (part - first);
      FOR_EACH (i, SUMS_OF(PART)) {
        const float4 term = own_terms[column_of(i)];
        weights[i] = rough_exp(weights[i] - term.x) * term.y;
        slopes[i] = weights[i] * (slopes[i] - term.z);
      }
      add_weighted(&w, of_values, weights, walked_tile(&w, walk, 1, part));
      add_weighted(&w, of_keys, slopes, walked_tile(&w, walk, 0, part));
    }
  }

  FOR_EACH (i, SUMS_OF(HEAD)) of_keys[i] *= scale;
  await_tiles();
  stage_sums(warp_tile(&w, 0), of_keys, HEAD);
  stage_sums(warp_tile(&w, 1), of_values, HEAD);
  barrier(CLK_LOCAL_MEM_FENCE);
  store_own(&w, 0, head_of(&w, dk + dk_offset, sizes.dk, sizes.keys, sizes.width));
  store_own(&w, 1, head_of(&w, dv + dv_offset, sizes.dv, sizes.keys, sizes.value_width));
}
