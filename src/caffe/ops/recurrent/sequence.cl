// Steps of a recurrence, each a product with the cells in its epilogue.
//
// A work-group has BLOCKS blocks of units for TILES tiles of streams. Its WARPS warps of 32 items
// share out the depth, and leave their sums on a board in local memory. Then a warp for each block
// and tile adds those up and runs the cells, an item taking two units of two streams.
//! types: float half bfloat16
//! variant: CELL=1 BACKWARD=0 TF32=0 PAIRED=0 BLOCKS=1 TILES=2 WARPS=2 MATRIX_UNIT=0
//! ptx: sm_80 bfloat16 CELL=1 BACKWARD=0 TF32=0 PAIRED=1 BLOCKS=1 TILES=2 WARPS=8 MATRIX_UNIT=1 SLICES=2 HELD=10 STAGED=2 BATCH=2
//! ptx: sm_80 float CELL=1 BACKWARD=1 TF32=0 PAIRED=0 BLOCKS=1 TILES=1 WARPS=8 MATRIX_UNIT=1 SLICES=3 HELD=6 STAGED=0 BATCH=2
#include "ops/recurrent/sequence.clh"
#include "ops/recurrent/unit_pairs.clh"

#define THREADS (LANES * WARPS)
#define ROW_BLOCKS (ROW_GATES * BLOCKS)
// A warp's sums, as float4s for (first unit, first stream), (first, second), and so on.
#define SUMS (ROW_BLOCKS * TILES)
// Of two units of one stream.
#define POSTED_WORDS (2 * PARTS / WORD_ELEMENTS)

INLINE int my_lane(void) { return (uint)get_local_id(0) % LANES; }
INLINE int my_warp(void) { return (uint)get_local_id(0) / LANES; }

#if MATRIX_UNIT
#include "ops/recurrent/product_mma.clh"
#else
#include "ops/recurrent/product_portable.clh"
#endif

// The host's SweepArguments.
#define SWEEP_PARAMETERS                                                                     \
  stretch_t stretch, READS(uint, weights), WRITES(uint, mail), global int *faults, int site, \
      READS(float, conts)

#define FOR_BOTH(j) \
  UNROLL            \
  for (int j = 0; j < 2; ++j)

// An item's part in a launch.
typedef struct {
  index_t unit;    // The first of its two.
  index_t stream;  // Likewise.
  int streams;     // How many of the two exist; none for an item without cells.
  bool has_second_unit;
  global const uint4* inbox;  // The group's tiles in slot 0.
  global uint* outbox;        // The item's first word there.
  index_t slot_words;
} post_t;

INLINE post_t take_post(const stretch_t* stretch, global const uint* weights, global uint* mail,
                        local uint4* staged, multiplier_t* multiplier) {
  const uint unit_groups = (stretch->hidden + BLOCKS * BLOCK_UNITS - 1) / (BLOCKS * BLOCK_UNITS);
  const index_t unit_group = (uint)get_group_id(0) % unit_groups;
  const index_t first_tile = (uint)get_group_id(0) / unit_groups * TILES;
  const index_t slices = stretch->slices.value, tile_words = slices * TILE_STREAMS * SLICE_WORDS;
  start_multiplier(multiplier,
                   (global const uint4*)weights + unit_group * 2 * ROW_BLOCKS * slices * LANES,
                   slices, staged);

  const index_t tile = first_tile + my_warp() % TILES, within_tile = my_lane() % 4 * 2;
  post_t post;
  post.unit = (unit_group * BLOCKS + my_warp() / TILES) * BLOCK_UNITS + my_lane() / 4 * 2;
  post.stream = stretch->first_stream + tile * TILE_STREAMS + within_tile;
  const bool has_cells = my_warp() < BLOCKS * TILES && post.unit < stretch->hidden;
  post.streams = has_cells ? stretch->streams - post.stream : 0;
  post.has_second_unit = post.unit + 1 < stretch->hidden;
  const uint word = post.unit / 2 * POSTED_WORDS;
  post.inbox = (global const uint4*)(mail + first_tile * tile_words);
  post.outbox = mail + tile * tile_words +
                (word / SLICE_WORDS * TILE_STREAMS + within_tile) * SLICE_WORDS +
                word % SLICE_WORDS;
  post.slot_words = stretch->tiles.value * tile_words;
  return post;
}

// Gives an item with cells their sums, as [stream][row gate]. All items call it.
INLINE void multiply_step(const stretch_t* stretch, const post_t* post, multiplier_t* multiplier,
                          index_t step, local float4* board, float2 totals[2][ROW_GATES]) {
  float4 sums[SUMS];
  UNROLL
  for (int i = 0; i < SUMS; ++i) sums[i] = 0;
  multiply(multiplier, post->inbox + slot_of_step(stretch, step) * (post->slot_words / 4), sums);
  UNROLL
  for (int i = 0; i < SUMS; ++i) board[i * THREADS + get_local_id(0)] = sums[i];
  barrier(CLK_LOCAL_MEM_FENCE);

  UNROLL
  for (int k = 0; k < ROW_GATES; ++k) {
    float4 total = 0;
    if (post->streams > 0) {
      local const float4* shares = board + (k * BLOCKS * TILES + my_warp()) * THREADS + my_lane();
      UNROLL
      for (int warp = 0; warp < WARPS; ++warp) total += shares[warp * LANES];
    }
    totals[0][k] = total.even;
    totals[1][k] = total.odd;
  }
}

// Posts stream j's parts for the step after this one.
INLINE void post_mail(const stretch_t* stretch, const post_t* post, index_t step, int j,
                      const float2* parts) {
  uint words[POSTED_WORDS];
  UNROLL
  for (int k = 0; k < PARTS; ++k) {
#if STORE_BYTES == 2
    words[k] = operand_word(narrow_pair(parts[k].s0, parts[k].s1));
#else
    words[2 * k] = operand_word(as_uint(parts[k].s0));
    words[2 * k + 1] = operand_word(as_uint(parts[k].s1));
#endif
  }
  post_words(post->outbox + slot_of_step(stretch, step + 1) * post->slot_words + j * SLICE_WORDS,
             words);
}

// Where stream j of the item lies at time t: its row, its h or c, and its gate k.
#define ROW(t, j) ((t)*stretch.streams + post.stream + (j))
#define STATE(t, j) (ROW(t, j) * stretch.hidden + post.unit)
#define GATE(t, j, k) ((ROW(t, j) * GATES + (k)) * stretch.hidden + post.unit)
// Loads give zeros for a stream that does not exist.
#define LOAD_PAIR(name, at, j) \
  (j < post.streams ? load_pair(name, name##_offset + (at), post.has_second_unit) : (pair_t)0)
#define LOAD_FLOATS(name, at, j) \
  (j < post.streams ? load_floats(name, name##_offset + (at), post.has_second_unit) : (float2)0)
#define LOAD_CONT(t, j) (j < post.streams ? conts[conts_offset + ROW(t, j)] : 0)

#if !BACKWARD
// advance_unit for two units.
INLINE float2 advance_units(float2* gates, float cont, float2* c) {
  float first[GATES], second[GATES], first_c = (*c).s0, second_c = (*c).s1;
  FOR_EACH_GATE(k) first[k] = gates[k].s0, second[k] = gates[k].s1;
  const float2 h =
      (float2)(advance_unit(first, cont, &first_c), advance_unit(second, cont, &second_c));
  FOR_EACH_GATE(k) gates[k] = (float2)(first[k], second[k]);
  *c = (float2)(first_c, second_c);
  return h;
}

// Unless it `keeps` them for a gradient, writes no gates, and each c over the last.
kernel GROUP_SIZE(THREADS, 1, 1) void sweep_forward(SWEEP_PARAMETERS, index_t keeps,
                                                    READS(store_t, fixed), WRITES(store_t, gates),
                                                    WRITES(float, c), WRITES(store_t, h)) {
  local uint4 staged[STAGED * THREADS + 1];
  local float4 board[SUMS * THREADS];
  multiplier_t multiplier;
  const post_t post =
      take_post(&stretch, weights + weights_offset, mail + mail_offset, staged, &multiplier);
  float2 cells[2];
  const index_t before = keeps * stretch.first_step;
  FOR_BOTH(j) cells[j] = HAS_C ? LOAD_FLOATS(c, STATE(before, j), j) : (float2)0;

  for (index_t t = stretch.first_step; t < stretch.last_step; ++t) {
    // These arrive while the product runs.
    pair_t inputs[2][GATES];
    float cont[2];
    FOR_BOTH(j) {
      FOR_EACH_GATE(k) inputs[j][k] = LOAD_PAIR(gates, GATE(t, j, k), j);
      cont[j] = LOAD_CONT(t, j);
    }
    FOR_BOTH(j) {
      if (j >= post.streams || t + 1 == stretch.steps) continue;
      FOR_EACH_GATE(k) expect_read(gates + gates_offset + GATE(t + 1, j, k));
      expect_read(conts + conts_offset + ROW(t + 1, j));
    }
    float2 z[2][GATES];
    multiply_step(&stretch, &post, &multiplier, t, board, z);

    if (post.streams > 0) {
      FOR_BOTH(j) {
        FOR_EACH_GATE(k) {
          z[j][k] = widen_pair(inputs[j][k]) + (cont[j] == 0 ? (float2)0 : cont[j] * z[j][k]);
        }
      }
      if (fixed) {
        FOR_BOTH(j) { FOR_EACH_GATE(k) z[j][k] += widen_pair(LOAD_PAIR(fixed, GATE(0, j, k), j)); }
      }
      float2 outputs[2];
      FOR_BOTH(j) outputs[j] = advance_units(z[j], cont[j], cells + j);
      FOR_BOTH(j) if (j < post.streams) post_mail(&stretch, &post, t, j, outputs + j);
      FOR_BOTH(j) {
        if (j >= post.streams) continue;
        const bool both = post.has_second_unit;
        store_pair(h, h_offset + STATE(t, j), both, outputs[j]);
        if (HAS_C) store_floats(c, c_offset + STATE(keeps * (t + 1), j), both, cells[j]);
        if (!keeps) continue;
        FOR_EACH_GATE(k) store_pair(gates, gates_offset + GATE(t, j, k), both, z[j][k]);
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  }
  if (has_stalled(&multiplier)) report_fault(faults, site, stretch.first_step);
}

#else
// differentiate_unit for two units.
INLINE void differentiate_units(float2* gates, float cont, float2 previous_c, float2 c, float2 dh,
                                float2* dc) {
  float first[GATES], second[GATES], first_dc = (*dc).s0, second_dc = (*dc).s1;
  FOR_EACH_GATE(k) first[k] = gates[k].s0, second[k] = gates[k].s1;
  differentiate_unit(first, cont, previous_c.s0, c.s0, dh.s0, &first_dc);
  differentiate_unit(second, cont, previous_c.s1, c.s1, dh.s1, &second_dc);
  FOR_EACH_GATE(k) gates[k] = (float2)(first[k], second[k]);
  *dc = (float2)(first_dc, second_dc);
}

// `dc` carries the gradient of c from one launch to the next.
kernel GROUP_SIZE(THREADS, 1, 1) void sweep_backward(SWEEP_PARAMETERS, READS(store_t, gates),
                                                     READS(float, c), READS(store_t, dh),
                                                     READS(float, dc_outside), WRITES(float, dc),
                                                     WRITES(store_t, dz)) {
  local uint4 staged[STAGED * THREADS + 1];
  local float4 board[SUMS * THREADS];
  multiplier_t multiplier;
  const post_t post =
      take_post(&stretch, weights + weights_offset, mail + mail_offset, staged, &multiplier);
  const index_t later = stretch.steps - stretch.first_step;
  float2 cells[2], dcells[2];
  float later_cont[2];
  FOR_BOTH(j) {
    cells[j] = HAS_C ? LOAD_FLOATS(c, STATE(later, j), j) : (float2)0;
    dcells[j] = HAS_C && later < stretch.steps ? LOAD_FLOATS(dc, STATE(0, j), j) : (float2)0;
    later_cont[j] = later < stretch.steps ? LOAD_CONT(later, j) : 0;
  }

  for (index_t step = stretch.first_step; step < stretch.last_step; ++step) {
    const index_t t = stretch.steps - 1 - step;
    // These arrive while the product runs.
    pair_t kept[2][GATES], incoming[2];
    float2 previous_cells[2];
    float cont[2];
    FOR_BOTH(j) {
      FOR_EACH_GATE(k) kept[j][k] = LOAD_PAIR(gates, GATE(t, j, k), j);
      incoming[j] = LOAD_PAIR(dh, STATE(t, j), j);
      if (HAS_C && dc_outside) dcells[j] += LOAD_FLOATS(dc_outside, STATE(t, j), j);
      previous_cells[j] = HAS_C ? LOAD_FLOATS(c, STATE(t, j), j) : (float2)0;
      cont[j] = LOAD_CONT(t, j);
    }
    FOR_BOTH(j) {
      if (j >= post.streams || t == 0) continue;
      FOR_EACH_GATE(k) expect_read(gates + gates_offset + GATE(t - 1, j, k));
      expect_read(dh + dh_offset + STATE(t - 1, j));
      if (HAS_C) expect_read(c + c_offset + STATE(t - 1, j));
      expect_read(conts + conts_offset + ROW(t - 1, j));
    }
    float2 passed_back[2][1];
    multiply_step(&stretch, &post, &multiplier, step, board, passed_back);

    if (post.streams > 0) {
      float2 z[2][GATES];
      FOR_BOTH(j) {
        FOR_EACH_GATE(k) z[j][k] = widen_pair(kept[j][k]);
        const float2 slope = widen_pair(incoming[j]) +
                             (later_cont[j] == 0 ? (float2)0 : later_cont[j] * passed_back[j][0]);
        differentiate_units(z[j], cont[j], previous_cells[j], cells[j], slope, dcells + j);
        cells[j] = previous_cells[j];
        later_cont[j] = cont[j];
      }
      FOR_BOTH(j) if (j < post.streams) post_mail(&stretch, &post, step, j, z[j]);
      FOR_BOTH(j) {
        if (j >= post.streams) continue;
        FOR_EACH_GATE(k) store_pair(dz, dz_offset + GATE(t, j, k), post.has_second_unit, z[j][k]);
      }
    }
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  }
  FOR_BOTH(j) {
    if (!HAS_C || j >= post.streams) continue;
    store_floats(dc, dc_offset + STATE(0, j), post.has_second_unit, dcells[j]);
  }
  if (has_stalled(&multiplier)) report_fault(faults, site, stretch.first_step);
}
#endif
