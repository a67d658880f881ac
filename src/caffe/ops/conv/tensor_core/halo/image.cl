// Forward convolution from halos; with the weights that pack.cl makes for it, also a data gradient.
// A row of the result is a pixel, a column a channel, and the depth runs over the chunks of a
// window.
//
// A work-group keeps to one tile of columns. If all its weights fit their ring, they are copied
// once.
//
// With PHASES the result is a strided data gradient. A row then stands for a box of pixels, as
// large as the strides, and the columns run through the channels of each of them.
//! types: half bfloat16
//! variant: UNIT=0 WARPGROUPS=1 BLOCKS=2 TILE_N=32 BURST=2 RING_BYTES=16384 SOURCE_COPY=16 DIRECT=0 PHASES=0 WIDTH=8
//! ptx: sm_90a bfloat16 UNIT=2 HIDES_PTX=1 WARPGROUPS=2 BLOCKS=2 TILE_N=128 BURST=2 RING_BYTES=223232 SOURCE_COPY=16 DIRECT=0 PHASES=0 WIDTH=8
//! ptx: sm_90a half UNIT=2 HIDES_PTX=1 WARPGROUPS=4 BLOCKS=2 TILE_N=32 BURST=2 RING_BYTES=223232 SOURCE_COPY=4 DIRECT=1 PHASES=1 WIDTH=2

#define TRANSPOSED 0
#include "ops/conv/epilogue.clh"
#include "ops/conv/tensor_core/halo/burst.clh"
#include "ops/conv/tensor_core/halo/columns.clh"
#include "ops/conv/tensor_core/halo/halo.clh"

// The host's limits.
#define MOST_SLOTS 40
#define MOST_WINDOW_CHUNKS 512

#if BURST != 2
#error a step is two bursts
#endif

#define WEIGHT_BYTES (TILE_N * ROW_BYTES)

// The host's HaloImage. The box of row i starts at pixel i * box - shift.
typedef struct {
  int size, shift;
  divisor_t box;
} result_axis_t;

typedef struct {
  result_axis_t z, y, x;
  divisor_t channels;  // The result's, in one group.
  int columns;
  int halo_slots, halo_bytes, weight_slots;
} problem_t;

// Where a row's box lies, or a column's pixel in the box. Each axis has PLACE_BITS of `places`, for
// the places in the box that are within the result, or for the column's own. Without PHASES there
// is one place.
#define PLACE_BITS 10
typedef struct {
  int pixel, places;
} row_t;

typedef struct {
  int pixel, places, channel;
} column_t;

typedef struct {
  halo_t h;
  problem_t p;
  ring_t halos, steps;
  // For each half of the lanes, then for each slice of a window: chunk_in_window.
  local int* chunks;
  local const int* own_chunks;
  // For each vector of the tile's columns. The terms are its scales, then its shifts.
  local column_t* columns;
  local realv* terms;
  local float* scratch;
  int first_column;
  // These start at the group's first channel.
  global const store_t* source;
  global store_t* result;
  global float* moments;
  epilogue_t epilogue;
  bool wants_moments;
  int result_gap;
  global const store_t* weights;
} work_t;

INLINE int places_within(result_axis_t axis, int first) {
  return (1 << clamp(axis.size - first, 0, axis.box.value)) - (1 << max(-first, 0));
}

INLINE row_t locate_row(const work_t* w, const tile_t* tile, int row) {
  index_t box = pixel_of(&w->h, tile, row);
  if (!PHASES || box < 0) return (row_t){box, box >= 0};
  const problem_t* p = &w->p;
  const int x = peel(&box, w->h.x.results) * p->x.box.value - p->x.shift;
  const int y = peel(&box, w->h.y.results) * p->y.box.value - p->y.shift;
  const int z = peel(&box, w->h.z.results) * p->z.box.value - p->z.shift;
  return (row_t){((box * p->z.size + z) * p->y.size + y) * p->x.size + x,
                 places_within(p->x, x) | places_within(p->y, y) << PLACE_BITS |
                     places_within(p->z, z) << 2 * PLACE_BITS};
}

// A column past the end has a place that no row has.
INLINE column_t locate_column(const problem_t* p, index_t column) {
  const bool exists = column < p->columns;
  if (!PHASES) return (column_t){0, exists ? 1 : 2, column};
  if (!exists) return (column_t){0, 1 << 3 * PLACE_BITS, 0};
  const int channel = peel(&column, p->channels);
  const int x = peel(&column, p->x.box), y = peel(&column, p->y.box), z = column;
  return (column_t){(z * p->y.size + y) * p->x.size + x,
                    1 << x | 1 << (y + PLACE_BITS) | 1 << (z + 2 * PLACE_BITS), channel};
}

INLINE bool is_stored(row_t row, column_t column) { return (column.places & ~row.places) == 0; }

INLINE void make_tables(const work_t* w) {
  _Pragma("unroll 1") for (int i = multiplier_id(); i < (window_chunks(&w->h) + 7) / 8 * 8;
                           i += MULTIPLIERS) {
    w->chunks[(i & 1) * (MOST_WINDOW_CHUNKS / 2) + (i >> 1)] = chunk_in_window(&w->h, i);
  }
  _Pragma("unroll 1") for (int i = multiplier_id(); i < TILE_N / WIDTH; i += MULTIPLIERS) {
    const int at = w->first_column + i * WIDTH;
    const column_t column = locate_column(&w->p, at < w->p.columns ? at : 0);
    w->terms[i] = epilogue_scale_at(&w->epilogue, column.channel);
    w->terms[TILE_N / WIDTH + i] = epilogue_shift_at(&w->epilogue, column.channel);
    if (PHASES) w->columns[i] = locate_column(&w->p, at);
  }
  meet_multipliers();
}

// An item holds ROWS rows of the result, each as VECTORS vectors.
#define ROWS (2 * BLOCKS)
#define VECTORS (TILE_N / 4 / WIDTH)
#define FOR_EACH_VECTOR                    \
  UNROLL                                   \
  for (int v = 0; v < VECTORS; ++v) UNROLL \
  for (int row = 0; row < ROWS; ++row)

// Where the `i`-th of a row's values lies among the sums.
INLINE int sum_of(int row, int i) { return row / 2 * BLOCK_SUMS + i / 2 * 4 + row % 2 * 2 + i % 2; }

// Which of the tile's vectors is the item's `v`-th.
INLINE int own_vector(int v) { return 4 * v + lane_id() % 4; }

INLINE column_t column_of(const work_t* w, int v) {
  if (PHASES) return w->columns[own_vector(v)];
  return locate_column(&w->p, w->first_column + own_vector(v) * WIDTH);
}

INLINE realv get_vector(const float* sums, int row, int v) {
  lanes_t values;
  UNROLL
  for (int i = 0; i < WIDTH; ++i) values.lane[i] = sums[sum_of(row, v * WIDTH + i)];
  return values.all;
}

INLINE void set_vector(float* sums, int row, int v, realv vector) {
  const lanes_t values = {vector};
  UNROLL
  for (int i = 0; i < WIDTH; ++i) sums[sum_of(row, v * WIDTH + i)] = values.lane[i];
}

// Each part of the epilogue is a pass over the registers, so that an absent one costs one branch.
INLINE void store_tile(const work_t* w, const row_t* rows, float* sums) {
  const epilogue_t* e = &w->epilogue;
  const int pitch = w->p.channels.value * w->h.groups;
  if (e->parts & (EPILOGUE_SCALE | EPILOGUE_SHIFT)) {
    FOR_EACH_VECTOR {
      local const realv* terms = w->terms + own_vector(v);
      set_vector(sums, row, v, get_vector(sums, row, v) * terms[0] + terms[TILE_N / WIDTH]);
    }
  }
  if (e->parts & EPILOGUE_RESIDUAL) {
    FOR_EACH_VECTOR {
      const column_t column = column_of(w, v);
      const int at = (rows[row].pixel + column.pixel) * pitch + column.channel;
      const realv residual = loadv(e->residual, is_stored(rows[row], column) ? at : 0);
      set_vector(sums, row, v, get_vector(sums, row, v) + residual);
    }
  }
  if (e->parts & EPILOGUE_ACTIVATION) {
    FOR_EACH_VECTOR {
      const column_t column = column_of(w, v);
      const int channel = is_stored(rows[row], column) ? column.channel : 0;
      set_vector(sums, row, v, epilogue_activate(e, get_vector(sums, row, v), channel));
    }
  }
  UNROLL
  for (int row = 0; row < ROWS; ++row) {
    UNROLL
    for (int v = 0; v < VECTORS; ++v) {
      const column_t column = column_of(w, v);
      const packed_t packed = pack(get_vector(sums, row, v));
      global store_t* pixel =
          w->result + (rows[row].pixel + column.pixel) * (pitch + w->result_gap);
      if (is_stored(rows[row], column)) *(global packed_t*)(pixel + column.channel) = packed;
    }
  }
}

// For each 32 columns, a lane keeps two of the totals that add_over_rows hands out.
INLINE void add_moments(const work_t* w, const row_t* rows, const float* sums, float2* totals) {
  UNROLL
  for (int part = 0; part < TILE_N / 32; ++part) {
    float values[16] = {0};
    UNROLL
    for (int row = 0; row < ROWS; ++row) {
      if (rows[row].places == 0) continue;
      UNROLL
      for (int i = 0; i < 8; ++i) {
        const float value = sums[sum_of(row, part * 8 + i)];
        values[i] += value;
        values[8 + i] += value * value;
      }
    }
    totals[part] += add_over_rows(values, w->scratch);
  }
}

// Adds up the warps' totals in the memory of the rings, which have served.
INLINE void store_moments(const work_t* w, const float2* totals) {
  local float* shared = (local float*)w->steps.memory;
  local float* own = shared + multiplier_id() / 32 * 2 * TILE_N + lane_id() / 16 * TILE_N;
  meet_multipliers();
  UNROLL
  for (int part = 0; part < TILE_N / 32; ++part) {
    const int i = lane_id() / 4 % 4 * 2;
    own[part * 32 + channel_of_sum(lane_id() % 4, i, WIDTH)] = totals[part].x;
    own[part * 32 + channel_of_sum(lane_id() % 4, i + 1, WIDTH)] = totals[part].y;
  }
  meet_multipliers();
  for (int i = multiplier_id(); i < 2 * TILE_N; i += MULTIPLIERS) {
    float total = 0;
    for (int warp = 0; warp < MULTIPLIERS / 32; ++warp) total += shared[warp * 2 * TILE_N + i];
    const int column = w->first_column + i % TILE_N;
    if (w->wants_moments && column < w->p.columns)
      w->moments[i / TILE_N * w->p.columns * w->h.groups + column] = total;
  }
}

INLINE void multiply_slices(const work_t* w, const int* windows, int2 in_window, int burst,
                            float* sums) {
  int chunks[BURST][BLOCKS];
  UNROLL
  for (int i = 0; i < BURST * BLOCKS; ++i) {
    chunks[i / BLOCKS][i % BLOCKS] = windows[i % BLOCKS] + (i < BLOCKS ? in_window.x : in_window.y);
  }
  const a_t a = {slot_memory(&w->halos), w->h.pixel_bytes, w->h.run_bytes};
  multiply_burst(sums, a, chunks, slot_memory(&w->steps), burst * BURST, w->scratch);
}

// Operands are in use until the next burst has begun. These are the barriers to tell then, or null.
typedef struct {
  local ulong* halo;
  local ulong* step;
} in_use_t;

INLINE void release(in_use_t* in_use) {
  if (in_use->halo != 0) announce_emptied(in_use->halo);
  if (in_use->step != 0) announce_emptied(in_use->step);
  in_use->halo = 0;
}

INLINE void multiply_step(const work_t* w, const int* windows, int first_slice, int slices,
                          in_use_t* in_use, float* sums) {
  const int4 in_window = *(local const int4*)(w->own_chunks + first_slice);
  await_filled(&w->steps);
  multiply_slices(w, windows, in_window.lo, 0, sums);
  release(in_use);
  in_use->step = emptied_barrier(&w->steps);
  if (first_slice + BURST < slices) {
    multiply_slices(w, windows, in_window.hi, 1, sums);
  } else if (!DIRECT) {
    await_products(0);  // The next burst takes the same registers.
  }
}

INLINE void work_through_tiles(int roles, work_t* w) {
  const int blocks = w->h.z.taps.value * w->h.blocks.value;
  const int slices = (window_chunks(&w->h) + 1) / 2;
  const bool refills = w->steps.slots < blocks * ((slices + SLICES - 1) / SLICES);
  // CPU drivers take long to build barriers under a condition.
  const bool sums_moments = !PHASES && (w->wants_moments || UNIT == UNIT_EMULATED);
  float2 totals[TILE_N / 32] = {(float2)0};
  if (roles & MULTIPLIES) make_tables(w);

  _Pragma("unroll 1") for (int number = get_group_id(1); number < w->h.tiles;
                           number += get_num_groups(1)) {
    const tile_t tile = locate_tile(&w->h, number);
    const bool copies_weights = roles & COPIES && (refills || number == get_group_id(1));
    global const store_t* weights = w->weights;
    in_use_t in_use = {0, 0};
    int windows[BLOCKS];
    UNROLL
    for (int i = 0; i < BLOCKS; ++i) windows[i] = window_of(&w->h, &tile, row_of_a(i));
    float sums[SUMS];
    UNROLL
    for (int i = 0; i < SUMS; ++i) sums[i] = 0;

    _Pragma("unroll 1") for (int block = 0; block < blocks; ++block) {
      if (roles & COPIES && is_copier()) {
        await_emptied(&w->halos);
        copy_halo(&w->h, &tile, block, w->source, slot_memory(&w->halos));
        announce_filled(&w->halos);
      }
      if (roles & MULTIPLIES) await_filled(&w->halos);
      if (roles & MULTIPLIES && DIRECT) publish_copies();
      if (roles & MULTIPLIES || copies_weights) {
        _Pragma("unroll 1") for (int slice = 0; slice < slices; slice += SLICES) {
          if (copies_weights) fill_whole(&w->steps, weights);
          if (roles & MULTIPLIES) multiply_step(w, windows, slice, slices, &in_use, sums);
          weights += WEIGHT_BYTES / STORE_BYTES;
          advance(&w->steps, refills);
        }
      }
      // What lanes have loaded is free at once.
      if (roles & MULTIPLIES && !DIRECT) announce_emptied(emptied_barrier(&w->halos));
      if (DIRECT) in_use.halo = emptied_barrier(&w->halos);
      advance(&w->halos, true);
    }

    if (roles & MULTIPLIES) {
      row_t rows[ROWS];
      UNROLL
      for (int i = 0; i < ROWS; ++i) {
        rows[i] = locate_row(w, &tile, warp_row(i / 2) + i % 2 * 8 + lane_id() / 4);
      }
      finish_products(sums);
      release(&in_use);
      store_tile(w, rows, sums);
      if (sums_moments) add_moments(w, rows, sums, totals);
    }
  }
  if (sums_moments && roles & MULTIPLIES) store_moments(w, totals);
}

// Groups are (tile of columns, worker, channel group). Each worker writes one part of the moments.
kernel GROUP_SIZE(THREADS, 1,
                  1) void halo_image(halo_t h, problem_t p, global const store_t* source,
                                     index_t source_offset, global const store_t* weights,
                                     index_t weights_offset, global store_t* result,
                                     index_t result_offset, index_t result_gap,
                                     global float* moments, index_t moments_offset,
                                     EPILOGUE_PARAMETERS) {
  local char memory[RING_BYTES] __attribute__((aligned(1024)));
  local ulong barriers[2 * MOST_SLOTS];
  local int chunks[MOST_WINDOW_CHUNKS] __attribute__((aligned(16)));
  local column_t columns[PHASES ? TILE_N / WIDTH : 1];
  local realv terms[2 * TILE_N / WIDTH];
  local float scratch[UNIT_SCRATCH];

  const int group = get_group_id(2), channel = group * p.channels.value;
  const int steps = h.z.taps.value * h.blocks.value * ((window_chunks(&h) + 7) / 8);
  const int first_step = (group * get_num_groups(0) + get_group_id(0)) * steps;
  local char* const rings = kept_address(memory, true);
  local ulong* const pairs = kept_address(barriers, true);
  work_t w = {h,
              p,
              {rings + p.weight_slots * WEIGHT_BYTES, pairs, p.halo_slots, p.halo_bytes, 0, 0},
              {rings, pairs + 2 * p.halo_slots, p.weight_slots, WEIGHT_BYTES, 0, 0},
              chunks,
              kept_address(chunks + depth_of_a() / 8 * (MOST_WINDOW_CHUNKS / 2), DIRECT),
              columns,
              terms,
              scratch,
              get_group_id(0) * TILE_N,
              source + source_offset + group * h.source_run,
              result + result_offset + channel,
              moments + moments_offset + get_group_id(1) * 2 * p.columns * h.groups + channel,
              EPILOGUE,
              moments != 0,
              result_gap,
              weights + weights_offset + first_step * (WEIGHT_BYTES / STORE_BYTES)};
  w.epilogue.scale += channel;
  w.epilogue.shift += channel;
  w.epilogue.residual += channel;

  open_ring(&w.halos, false);
  open_ring(&w.steps, true);
  barrier(CLK_LOCAL_MEM_FENCE);
  take_roles(work_through_tiles, &w);
}
