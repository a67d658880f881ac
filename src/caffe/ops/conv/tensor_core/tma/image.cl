// Forward convolution in 16 bits or, with BACKWARD, its data gradient at stride 1.
//! types: half bfloat16
//! variant: UNIT=0 WARPGROUPS=1 TILE_N=64 SLOTS=2 STAGED_PANELS=1 USED_SLICES=4 BACKWARD=1 WIDTH=2
//! ptx: sm_90a bfloat16 UNIT=2 HIDES_PTX=1 WARPGROUPS=3 TILE_N=192 SLOTS=4 STAGED_PANELS=1 USED_SLICES=4 BACKWARD=0 WIDTH=2
//! ptx: sm_90a half UNIT=2 HIDES_PTX=1 WARPGROUPS=4 TILE_N=128 SLOTS=4 STAGED_PANELS=1 USED_SLICES=4 BACKWARD=1 WIDTH=2

#define A_TRANSPOSED 0
#define B_TRANSPOSED BACKWARD
#define ELEMENT_BYTES 2
#include "ops/conv/epilogue.clh"
#include "ops/conv/tensor_core/tma/pipeline.clh"

// An item has 16 pairs of neighbouring columns of a panel, from its two rows in turn.
#define FOR_EACH_PAIR \
  UNROLL              \
  for (int pair = 0; pair < 16; ++pair)

typedef struct {
  float scale, shift;
} terms_t;

typedef struct {
  epilogue_t epilogue;
  int columns;
  // Of the tile's columns, in the order of term_at.
  local float* scales;
  local float* shifts;
  bool wants_moments;
  global float* moments;
  // Of the lane's two columns of each panel: their sums, and those of their squares.
  float4 totals[TILE_N / 64];
} ending_t;

// A lane reads its four terms of 16 columns at once.
INLINE int term_at(int column) { return column & ~14 | (column & 6) << 1 | (column & 8) >> 2; }

INLINE float2 terms_of_pair(local const float* terms, int panel, int pair) {
  const float4 four = ((local const float4*)terms)[panel * 16 + pair / 4 * 4 + lane_id() % 4];
  return pair % 4 < 2 ? four.lo : four.hi;
}

INLINE terms_t fetch_terms(const ending_t* e, int first_column, int column) {
  const int channel = min(first_column + column, e->columns - 1), parts = e->epilogue.parts;
  return (terms_t){parts & EPILOGUE_SCALE ? e->epilogue.scale[channel] : 1,
                   parts & EPILOGUE_SHIFT ? e->epilogue.shift[channel] : 0};
}

INLINE void keep_terms(const ending_t* e, int column, terms_t terms) {
  e->scales[term_at(column)] = terms.scale;
  e->shifts[term_at(column)] = terms.shift;
}

INLINE float2 get_pair(const float* sums, int pair) {
  return (float2)(sums[2 * pair], sums[2 * pair + 1]);
}
INLINE void set_pair(float* sums, int pair, float2 value) {
  sums[2 * pair] = value.x;
  sums[2 * pair + 1] = value.y;
}

// Each part of the epilogue is a pass over the registers, so that an absent one costs one branch.
INLINE void finish_panel(const ending_t* e, int panel, int column, float* sums,
                         local const char* residual) {
  const int parts = e->epilogue.parts;
  if (parts & EPILOGUE_SCALE) {
    FOR_EACH_PAIR {
      set_pair(sums, pair,
               get_pair(sums, pair) * terms_of_pair(e->scales, panel, pair) +
                   terms_of_pair(e->shifts, panel, pair));
    }
  } else if (parts & EPILOGUE_SHIFT) {
    FOR_EACH_PAIR set_pair(sums, pair,
                           get_pair(sums, pair) + terms_of_pair(e->shifts, panel, pair));
  }
  if (parts & EPILOGUE_RESIDUAL) {
    uint pairs[4];
    FOR_EACH_PAIR {
      if (pair % 4 == 0) load_pairs(pairs, residual, pair / 4);
      set_pair(sums, pair, get_pair(sums, pair) + unpack(pairs[pair % 4]));
    }
  }
  if (parts & EPILOGUE_ACTIVATION) {
    FOR_EACH_PAIR {
      const int channel = min(column + pair / 2 * 8 + lane_id() % 4 * 2, e->columns - 2);
      set_pair(sums, pair, epilogue_activate(&e->epilogue, get_pair(sums, pair), channel));
    }
  }
}

INLINE void stage_panel(const ending_t* e, const float* sums, const bool* exists,
                        local char* rows) {
  uint pairs[4];
  FOR_EACH_PAIR {
    pairs[pair % 4] = BACKWARD || exists[pair % 2] ? pack(get_pair(sums, pair)) : 0;
    if (pair % 4 == 3) store_pairs(pairs, rows, pair / 4);
  }
}

INLINE void review_panel(ending_t* e, int panel, local const char* rows) {
  if (!e->wants_moments) return;
  UNROLL
  for (int row = 0; row < 16; ++row) {
    const float2 value =
        unpack(((local const uint*)(rows + chunk_at(row, lane_id() / 4)))[lane_id() % 4]);
    e->totals[panel] += (float4)(value, value * value);
  }
}

#include "ops/conv/tensor_core/tma/image.clh"

// Adds up the warps' totals in the memory of the ring, which has served. The host has seen to it
// that a work-group keeps to one tile of columns.
INLINE void store_moments(const work_t* w) {
  const ending_t* e = &w->ending;
  local float* const shared = (local float*)w->ring.memory;
  local float2* const own = (local float2*)shared + multiplier_id() / 32 * TILE_N + lane_id();
  meet_multipliers();
  UNROLL
  for (int panel = 0; panel < PANELS; ++panel) {
    own[panel * 32] = e->totals[panel].lo;
    own[panel * 32 + TILE_N / 2] = e->totals[panel].hi;
  }
  meet_multipliers();
  const int2 tile = locate_tile(&w->g, get_group_id(0));
  for (int i = multiplier_id(); i < 2 * TILE_N; i += MULTIPLIERS) {
    float total = 0;
    for (int warp = 0; warp < MULTIPLIERS / 32; ++warp) total += shared[warp * 2 * TILE_N + i];
    const int column = tile.y * TILE_N + i % TILE_N;
    if (e->wants_moments && column < e->columns) {
      e->moments[(tile.x * 2 + i / TILE_N) * e->columns + column] = total;
    }
  }
}

INLINE void convolve(int roles, work_t* w) {
  if (is_idle(roles)) return;
  work_through_tiles(roles, w);
  // CPU drivers take long to build barriers under a condition.
  const bool sums_moments = !BACKWARD && (w->ending.wants_moments || UNIT == UNIT_EMULATED);
  if (roles & MULTIPLIES && sums_moments) store_moments(w);
}

kernel GROUP_SIZE(THREADS, 1,
                  1) void tma_image(geometry_t g, image_maps_t maps, global const store_t* source,
                                    index_t source_offset, global const store_t* weights,
                                    index_t weights_offset, global store_t* result,
                                    index_t result_offset, index_t result_gap, global uint* made,
                                    index_t made_offset, global float* moments,
                                    index_t moments_offset, EPILOGUE_PARAMETERS) {
  local char memory[LOCAL_BYTES] __attribute__((aligned(1024)));
  local ulong barriers[2 * SLOTS];
  local float terms[2][TILE_N] __attribute__((aligned(16)));

  const ending_t ending = {EPILOGUE, maps.result.size[0],       terms[0],
                           terms[1], !BACKWARD && moments != 0, moments + moments_offset};
  work_t w = {.g = g,
              .has_terms = ending.epilogue.parts & (EPILOGUE_SCALE | EPILOGUE_SHIFT),
              .ending = ending};
  open_work(&w, &maps, source + source_offset, weights + weights_offset, result + result_offset,
            ending.epilogue.parts & EPILOGUE_RESIDUAL ? ending.epilogue.residual : 0,
            made + made_offset, memory, barriers);
  take_roles(convolve, &w);
}
