// Convolution in integers, as an implicit GEMM. A group of THREADS items computes TILE_M pixels of
// TILE_N filters. The depth runs over the taps, and within each over the channels, which make whole
// chunks. Copies run ahead of the unit, through a ring of STAGES.
//
// What differs between calls is in arguments, so the program that was proved is the one that runs.
//! types: float
//! variant: UNIT=0 EMULATED=0 TILE_M=64 TILE_N=64 THREADS=64 STAGES=2 WIDTH=16
//! ptx: sm_80 float UNIT=5 EMULATED=0 TILE_M=128 TILE_N=128 THREADS=128 STAGES=3 WIDTH=16
//! ptx: sm_80 float UNIT=5 EMULATED=0 TILE_M=128 TILE_N=64 THREADS=128 STAGES=3 WIDTH=16

#include "ops/int8/device/finish.clh"
#include "ops/int8/device/tile.clh"
#if UNIT == UNIT_MMA_SYNC
#include "ops/int8/device/mma_sync.clh"
#else
#include "ops/int8/device/lanes.clh"
#endif
#ifndef UNIT_ATTRIBUTES
#define UNIT_ATTRIBUTES
#endif

#if UNIT == UNIT_MMA_SYNC && !EMULATED
INLINE void copy_chunk(local char* to, global const uchar* from) {
  __asm__ volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"((uint)(size_t)to), "l"(from));
}
INLINE void commit_copies() { __asm__ volatile("cp.async.commit_group;" ::: "memory"); }
#define await_copies(pending) __asm__ volatile("cp.async.wait_group %0;" ::"n"(pending) : "memory")
#else
INLINE void copy_chunk(local char* to, global const uchar* from) {
  *(local uint4*)to = *(global const uint4*)from;
}
INLINE void commit_copies() {}
#define await_copies(pending)
#endif

// The host's ProductShape.
typedef struct {
  axis_t rows, columns;
  int pixels, in_channels, out_channels, group_filters, steps, zero_point;
  divisor_t tap_chunks, groups, filter_tiles;  // The last is of one group.
} shape_t;

// The group copies this many rows at once, a chunk an item.
#define PASS_ROWS (THREADS / STEP_CHUNKS)
#define PIXEL_PASSES (TILE_M / PASS_ROWS)
#define FILTER_PASSES (TILE_N / PASS_ROWS)

INLINE int copied_row() { return (uint)get_local_id(0) / STEP_CHUNKS; }
INLINE int copied_chunk() { return (uint)get_local_id(0) % STEP_CHUNKS; }

// Where an item's rows come from. Positions in the padding wrap around, and are never read.
typedef struct {
  global const uchar* x;
  global const uchar* filters;
  int top[PIXEL_PASSES], left[PIXEL_PASSES];
  uint corner[PIXEL_PASSES];
} sources_t;

INLINE void find_windows(sources_t* sources, shape_t shape, index_t first_pixel) {
  UNROLL
  for (int pass = 0; pass < PIXEL_PASSES; ++pass) {
    index_t image = min(first_pixel + pass * PASS_ROWS + copied_row(), shape.pixels - 1);
    const int left = peel(&image, shape.columns.output) * shape.columns.stride - shape.columns.pad;
    const int top = peel(&image, shape.rows.output) * shape.rows.stride - shape.rows.pad;
    sources->top[pass] = top;
    sources->left[pass] = left;
    sources->corner[pass] =
        (((uint)image * shape.rows.input + top) * shape.columns.input + left) * shape.in_channels;
  }
}

// The filters end in zeros, so beyond the last tap any pixel will do.
INLINE void copy_step(const sources_t* sources, shape_t shape, int step, local char* stage) {
  local char* const to = stage + chunk_at(copied_row(), copied_chunk());
  index_t tap = step * STEP_CHUNKS + copied_chunk();
  const int channel = peel(&tap, shape.tap_chunks) * CHUNK_BYTES;
  const int across = peel(&tap, shape.columns.taps) * shape.columns.dilation;
  const int down = tap * shape.rows.dilation;
  const uint within = ((uint)down * shape.columns.input + across) * shape.in_channels + channel;
  UNROLL
  for (int pass = 0; pass < PIXEL_PASSES; ++pass) {
    local char* const chunk = to + pass * PASS_ROWS * STEP_BYTES;
    if ((uint)(sources->top[pass] + down) < (uint)shape.rows.input &&
        (uint)(sources->left[pass] + across) < (uint)shape.columns.input) {
      copy_chunk(chunk, sources->x + (sources->corner[pass] + within));
    } else {
      *(local uint4*)chunk = (uint4)(shape.zero_point * 0x01010101u);
    }
  }
  UNROLL
  for (int pass = 0; pass < FILTER_PASSES; ++pass) {
    const uint filter = place_of(filter_at(pass * PASS_ROWS + copied_row()));
    copy_chunk(to + PIXEL_BYTES + pass * PASS_ROWS * STEP_BYTES,
               sources->filters + (filter * shape.steps + step) * STEP_BYTES);
  }
}

INLINE void multiply_tile(int sums[ROWS][RUN], const sources_t* sources, shape_t shape,
                          local char* ring) {
  UNROLL
  for (int i = 0; i < STAGES - 1; ++i) {
    if (i < shape.steps) copy_step(sources, shape, i, ring + i * STAGE_BYTES);
    commit_copies();
  }
  int reading = 0, writing = (STAGES - 1) * STAGE_BYTES;
  _Pragma("unroll 1") for (int step = 0; step < shape.steps; ++step) {
    await_copies(STAGES - 2);
    // This step's operands have all arrived, and every item has left the stage written next.
    barrier(CLK_LOCAL_MEM_FENCE);
    if (step + STAGES - 1 < shape.steps) {
      copy_step(sources, shape, step + STAGES - 1, ring + writing);
    }
    commit_copies();
    multiply_step(sums, ring + reading);
    writing = reading;
    reading = reading == (STAGES - 1) * STAGE_BYTES ? 0 : reading + STAGE_BYTES;
  }
}

// For runs that are short or not aligned.
INLINE void put_some(output_t output, finish_t finish, index_t at, int count, realv v) {
  union {
    bytev all;
    uchar lane[RUN];
  } bytes = {.all = 0};
  if (finish.residual.is_used) {
    for (int j = 0; j < count; ++j) bytes.lane[j] = output.residual[at + j];
  }
  const lanes_t reals = {.all = finished(v, bytes.all, finish)};
  bytes.all = bytes_of(reals.all, finish.result);
  for (int j = 0; j < count; ++j) {
    if (finish.result.is_used) {
      output.bytes[at + j] = bytes.lane[j];
    } else {
      output.reals[at + j] = reals.lane[j];
    }
  }
}

INLINE realv load_run(global const float* from, int count) {
  float values[RUN];
  UNROLL
  for (int j = 0; j < RUN; ++j) values[j] = from[min(j, count - 1)];
  return vload16(0, values);
}

// `packed` has the sum of each filter, and then the filters. Each group of them fills whole tiles.
kernel GROUP_SIZE(THREADS, 1, 1) UNIT_ATTRIBUTES
    void multiply(shape_t shape, global const uchar* restrict x, index_t x_offset,
                  global const uchar* restrict packed, index_t packed_offset,
                  global const float* restrict factors, index_t factors_offset,
                  global const float* restrict offsets, index_t offsets_offset, OUTPUT_PARAMETERS) {
  local uint4 ring[STAGES * STAGE_BYTES / CHUNK_BYTES] __attribute__((aligned(128)));
  // Neighbouring groups read the same pixels.
  index_t pixel_tile = get_group_id(0);
  const int filter_tile = peel(&pixel_tile, shape.filter_tiles);
  const int group = peel(&pixel_tile, shape.groups);
  const index_t first_pixel = pixel_tile * TILE_M;
  const index_t packed_filter = (group * shape.filter_tiles.value + filter_tile) * TILE_N;
  global const int* const filter_sums = (global const int*)(packed + packed_offset);

  sources_t sources;
  sources.x = x + x_offset + group * shape.tap_chunks.value * CHUNK_BYTES;
  sources.filters =
      (global const uchar*)(filter_sums + shape.groups.value * shape.filter_tiles.value * TILE_N) +
      packed_filter * shape.steps * STEP_BYTES + copied_chunk() * CHUNK_BYTES;
  find_windows(&sources, shape, first_pixel);

  int sums[ROWS][RUN] = {{0}};
  multiply_tile(sums, &sources, shape, (local char*)ring);

  const int filter = filter_tile * TILE_N + first_filter();
  const int count = min(shape.group_filters - filter, RUN);
  if (count <= 0) return;
  const index_t channel = group * shape.group_filters + filter;
  const intv correction = (X_BIAS - shape.zero_point) *
                          *(global const intv*)(filter_sums + packed_filter + first_filter());
  const realv factor = load_run(factors + factors_offset + channel, count);
  const realv offset = load_run(offsets + offsets_offset + channel, count);
  const output_t output = OUTPUT;
  const bool is_aligned = shape.group_filters % RUN == 0;
  // These loads are all under way before the first is needed.
  uint4 residuals[ROWS];
  UNROLL
  for (int i = 0; i < ROWS; ++i) {
    const index_t at =
        min(first_pixel + row_of(i), shape.pixels - 1) * shape.out_channels + channel;
    residuals[i] = is_aligned && finish.residual.is_used
                       ? *(global const uint4*)(output.residual + at)
                       : (uint4)0;
  }
  UNROLL
  for (int i = 0; i < ROWS; ++i) {
    const index_t pixel = first_pixel + row_of(i);
    if (pixel >= shape.pixels) continue;
    const index_t at = pixel * shape.out_channels + channel;
    const realv v = fma(to_realv(vload16(0, sums[i]) + correction), factor, offset);
    if (is_aligned) {
      store_finished(output, finish, at, finished(v, as_uchar16(residuals[i]), finish));
    } else {
      put_some(output, finish, at, count, v);
    }
  }
}
