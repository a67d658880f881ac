// The weight gradient from halos of x. A row of the result is an element of a window, a column is a
// filter, and the depth runs over the positions of dy, so both operands are transposed.
//
// A work-group keeps to one block of channels, TILE_M elements of its windows and TILE_N filters.
// A slot of its ring holds a tile of dy, where each position's window starts, and the halo.
//! types: half bfloat16
//! variant: UNIT=0 WARPGROUPS=1 BLOCKS=2 TILE_N=32 BURST=2 RING_BYTES=16384 DIRECT=0 SOURCE_COPY=16 DY_COPY=4
//! ptx: sm_90a bfloat16 UNIT=2 HIDES_PTX=1 WARPGROUPS=3 BLOCKS=3 TILE_N=64 BURST=1 RING_BYTES=223232 DIRECT=0 SOURCE_COPY=4 DY_COPY=16

#define TRANSPOSED 1
#include "ops/conv/tensor_core/halo/burst.clh"
#include "ops/conv/tensor_core/halo/halo.clh"
#include "ops/conv/tensor_core/weight_map.clh"

// The host's limit.
#define MOST_SLOTS 40

#define DY_STEP_BYTES ((TILE_N + STEP - 1) / STEP * PANEL_BYTES)
#define DY_CHUNKS (TILE_N / CHUNK)

// The host's HaloWeights. Channel counts are those of one group.
typedef struct {
  int filters;
  int dy_run;  // What a group has of a pixel, in global memory.
  int slots, slot_bytes;
  divisor_t filter_tiles, row_tiles;
  int result_count;
} problem_t;

typedef struct {
  halo_t h;
  problem_t p;
  weight_map_t map;
  ring_t ring;
  local float* scratch;
  int block, first_chunk;
  int first_column;
  global const store_t* x;
  global const store_t* dy;
  global float* dw;
  bool add;
} work_t;

INLINE local int* windows_in_slot(const work_t* w) {
  return (local int*)(slot_memory(&w->ring) + w->h.tile_positions / STEP * DY_STEP_BYTES);
}
INLINE local char* halo_in_slot(const work_t* w) {
  return (local char*)(windows_in_slot(w) + w->h.tile_positions);
}

// Positions that the result lacks get zeros for dy.
INLINE void copy_tile(const work_t* w, const tile_t* tile) {
  const int chunk = (uint)get_local_id(0) % DY_CHUNKS,
            left = w->p.filters - w->first_column - chunk * CHUNK;
  _Pragma("unroll 4") for (int row = (uint)get_local_id(0) / DY_CHUNKS; row < w->h.tile_positions;
                           row += COPIERS / DY_CHUNKS) {
    const int pixel = pixel_of(&w->h, tile, row);
    const int at =
        (uint)row / STEP * DY_STEP_BYTES + transposed_chunk_at(chunk * CHUNK, (uint)row % STEP);
    copy_async(slot_memory(&w->ring) + at,
               w->dy + (pixel * (w->p.dy_run * w->h.groups) + chunk * CHUNK),
               pixel >= 0 && left > 0, left, DY_COPY, false);
  }
  copy_halo(&w->h, tile, w->block, w->x, halo_in_slot(w));
  for (int row = get_local_id(0); row < w->h.tile_positions; row += COPIERS) {
    windows_in_slot(w)[row] = window_of(&w->h, tile, row);
  }
}

// The slot before is in use until this one has begun: `in_use` is the barrier to tell, or null.
INLINE void multiply_tile(const work_t* w, const int* own_chunks, local ulong* in_use,
                          float* sums) {
  local const int* windows = windows_in_slot(w) + depth_of_a();
  const a_t a = {halo_in_slot(w)};
  local const char* dy = slot_memory(&w->ring);
  _Pragma("unroll 1") for (int row = 0; row < w->h.tile_positions; row += STEP) {
    int starts[SLICES];
    UNROLL
    for (int slice = 0; slice < SLICES; ++slice) starts[slice] = windows[row + slice * 16];
    UNROLL
    for (int slice = 0; slice < SLICES; slice += BURST) {
      int chunks[BURST][BLOCKS];
      UNROLL
      for (int i = 0; i < BURST * BLOCKS; ++i) {
        chunks[i / BLOCKS][i % BLOCKS] = starts[slice + i / BLOCKS] + own_chunks[i % BLOCKS];
      }
      multiply_burst(sums, a, chunks, dy, slice, w->scratch);
      if (slice == 0 && row == 0 && in_use != 0) announce_emptied(in_use);
    }
    dy += DY_STEP_BYTES;
  }
}

INLINE void store_sums(const work_t* w, const float* sums) {
  index_t tap_z = w->block;
  const int first_channel = peel(&tap_z, w->h.blocks) * w->h.block_chunks.value * CHUNK;
  const int plane_taps = w->h.y.taps.value * w->h.x.taps.value;
  UNROLL
  for (int row = 0; row < 2 * BLOCKS; ++row) {
    index_t tap = w->first_chunk + warp_row(row / 2) / CHUNK + row % 2;
    const int channel = first_channel + peel(&tap, w->h.block_chunks) * CHUNK + lane_id() / 4;
    // Of merged groups, only one has this channel.
    const int filters = w->map.group_filters.value;
    const int first =
        min(channel / w->map.group_channels, w->map.merged_groups.value - 1) * filters;
    const int at = original_weight(&w->map, get_group_id(2) * w->p.filters + first,
                                   tap_z * plane_taps + tap, channel);
    if (tap >= plane_taps || at < 0) continue;
    UNROLL
    for (int i = 0; i < TILE_N / 4; ++i) {
      const uint filter = w->first_column + lane_id() % 4 * 2 - first + i / 2 * 8 + i % 2;
      const float sum = sums[row / 2 * BLOCK_SUMS + i / 2 * 4 + row % 2 * 2 + i % 2];
      global float* to = w->dw + at + (int)filter * (w->map.lines * w->map.line);
      if (filter < filters) *to = w->add ? *to + sum : sum;
    }
  }
}

INLINE void work_through_tiles(int roles, work_t* w) {
  int own_chunks[BLOCKS];
  UNROLL
  for (int i = 0; i < BLOCKS; ++i) {
    own_chunks[i] = chunk_in_window(&w->h, w->first_chunk + row_of_a(i) / CHUNK);
  }
  float sums[SUMS];
  UNROLL
  for (int i = 0; i < SUMS; ++i) sums[i] = 0;

  local ulong* in_use = 0;
  _Pragma("unroll 1") for (int number = get_group_id(1); number < w->h.tiles;
                           number += get_num_groups(1)) {
    if (roles & COPIES && is_copier()) {
      const tile_t tile = locate_tile(&w->h, number);
      await_emptied(&w->ring);
      copy_tile(w, &tile);
      announce_filled(&w->ring);
    }
    if (roles & MULTIPLIES) {
      await_filled(&w->ring);
      publish_copies();
      multiply_tile(w, own_chunks, in_use, sums);
      in_use = emptied_barrier(&w->ring);
    }
    advance(&w->ring, true);
  }
  if (roles & MULTIPLIES) {
    finish_products(sums);
    store_sums(w, sums);
  }
}

// Groups are (part of the result, worker, channel group). `dw` has a whole gradient for each
// worker.
kernel GROUP_SIZE(THREADS, 1, 1) void halo_weights(halo_t h, problem_t p, weight_map_t map,
                                                   global const store_t* x, index_t x_offset,
                                                   global const store_t* dy, index_t dy_offset,
                                                   global float* dw, index_t dw_offset,
                                                   index_t add) {
  local char memory[RING_BYTES] __attribute__((aligned(1024)));
  local ulong barriers[2 * MOST_SLOTS];
  local float scratch[UNIT_SCRATCH];

  const int group = get_group_id(2);
  index_t block = get_group_id(0);
  const int first_column = peel(&block, p.filter_tiles) * TILE_N;
  const int first_chunk = peel(&block, p.row_tiles) * (TILE_M / CHUNK);
  work_t w = {
      h,
      p,
      map,
      {kept_address(memory, true), kept_address(barriers, true), p.slots, p.slot_bytes, 0, 0},
      scratch,
      block,
      first_chunk,
      first_column,
      x + x_offset + group * h.source_run,
      dy + dy_offset + group * p.dy_run + first_column,
      dw + dw_offset + get_group_id(1) * p.result_count,
      add};
  open_ring(&w.ring, false);
  barrier(CLK_LOCAL_MEM_FENCE);
  take_roles(work_through_tiles, &w);
}
