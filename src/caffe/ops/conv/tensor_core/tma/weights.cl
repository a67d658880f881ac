// The weight gradient in 16 bits. A row of the result is a filter, 64 columns are channels of one
// tap, and a step of the depth is a box of pixels of dy, so both operands are transposed.
//! types: half bfloat16
//! variant: UNIT=0 WARPGROUPS=1 TILE_N=64 SLOTS=2 STAGED_PANELS=1 USED_SLICES=4
//! ptx: sm_90a bfloat16 UNIT=2 HIDES_PTX=1 WARPGROUPS=3 TILE_N=192 SLOTS=4 STAGED_PANELS=1 USED_SLICES=4

#define A_TRANSPOSED 1
#define B_TRANSPOSED 1
#include "ops/conv/tensor_core/tma/pipeline.clh"

#define B_BOXES (TILE_N / STEP)

// The host's TmaWeights. The axes of `dw` are channels, taps, filters and splits.
typedef struct {
  tensor_map_t x, dy, dw;
  divisor_t tiles;  // Of one split.
  int steps, steps_per_split;
} problem_t;

typedef struct {
  geometry_t g;
  problem_t p;
  ring_t ring;
  tensor_t x, dy, dw;
  bool adds;
} work_t;

// The first channel and the tap of a box of B. One past the last tap has no channel that exists.
INLINE int2 locate_columns(const work_t* w, int2 tile, int box) {
  index_t tap = tile.y * B_BOXES + box;
  const int channel = peel(&tap, w->g.channel_blocks) * STEP;
  return (int2)(tap < w->p.dw.size[1] ? channel : w->g.channel_blocks.value * STEP, tap);
}

INLINE void copy_step(const work_t* w, int2 tile, const int3* columns, int step) {
  const int3 corner = corner_of_box(&w->g, step), window = window_of_pixel(&w->g, corner);
  await_emptied(&w->ring);
  expect_bytes(&w->ring, SLOT_BYTES);
  UNROLL
  for (int i = 0; i < WARPGROUPS; ++i) {
    load_box(&w->ring, i * BOX_BYTES, &w->dy, tile.x * TILE_M + i * STEP, corner);
  }
  UNROLL
  for (int i = 0; i < B_BOXES; ++i) {
    load_box(&w->ring, A_BYTES + i * BOX_BYTES, &w->x, columns[i].z,
             window + (int3)(columns[i].xy, 0));
  }
}

INLINE void store_tile(const work_t* w, int2 tile, int split, int warp, staging_t* staging,
                       const float* sums) {
  UNROLL
  for (int panel = 0; panel < TILE_N / 32; ++panel) {
    local char* const rows = next_staged_panel(staging);
    UNROLL
    for (int pair = 0; pair < 8; ++pair) {
      const int at = chunk_at(pair % 2 * 8 + lane_id() / 4, pair / 2 * 2 + lane_id() / 2 % 2);
      ((local float2*)(rows + at))[lane_id() % 2] =
          (float2)(sums[panel * 16 + 2 * pair], sums[panel * 16 + 2 * pair + 1]);
    }
    const int2 columns = locate_columns(w, tile, panel / 2);
    store_box(&w->dw, columns.x + panel % 2 * 32,
              (int3)(columns.y, tile.x * TILE_M + warp * 16, split), rows, w->adds);
  }
}

INLINE void work_through_tiles(int roles, work_t* w) {
  if (is_idle(roles)) return;
  const int warp = uniform((uint)multiplier_id() / 32);
  staging_t staging = staging_of_warp(&w->ring, warp);
  _Pragma("unroll 1") for (int number = get_group_id(0); number < w->g.tiles;
                           number += get_num_groups(0)) {
    index_t split = number;
    const int2 tile = locate_tile(&w->g, peel(&split, w->p.tiles));
    const int first = split * w->p.steps_per_split;
    // For each box of B: how far its tap reaches, and its first channel.
    int3 columns[B_BOXES];
    UNROLL
    for (int i = 0; i < B_BOXES; ++i) {
      const int2 box = locate_columns(w, tile, i);
      columns[i] = (int3)(reach_of_tap(&w->g, box.y).xy, box.x);
    }

    float sums[SUMS];
    clear_sums(sums);
    _Pragma("unroll 1") for (int step = first; step < min(first + w->p.steps_per_split, w->p.steps);
                             ++step) {
      if (roles & COPIES) copy_step(w, tile, columns, step);
      if (roles & MULTIPLIES) take_step(&w->ring, warp, sums);
      advance(&w->ring, true);
    }
    if (roles & MULTIPLIES) store_tile(w, tile, split, warp, &staging, sums);
  }
  if (roles & MULTIPLIES) {
    await_stores(0);
  }
}

kernel GROUP_SIZE(THREADS, 1, 1) void tma_weights(geometry_t g, problem_t p,
                                                  global const store_t* x, index_t x_offset,
                                                  global const store_t* dy, index_t dy_offset,
                                                  global float* dw, index_t dw_offset, index_t adds,
                                                  global uint* made, index_t made_offset) {
  local char memory[LOCAL_BYTES] __attribute__((aligned(1024)));
  local ulong barriers[2 * SLOTS];

  made += made_offset;
  work_t w = {.g = g, .p = p, .adds = adds};
  w.x = open_tensor(0, &p.x, x + x_offset, STORE_BYTES, ROW_BYTES, made, memory);
  w.dy = open_tensor(1, &p.dy, dy + dy_offset, STORE_BYTES, ROW_BYTES, made, memory);
  w.dw = open_tensor(2, &p.dw, dw + dw_offset, sizeof(float), ROW_BYTES, made, memory);
  w.ring = open_slots(memory, barriers);
  take_roles(work_through_tiles, &w);
}
