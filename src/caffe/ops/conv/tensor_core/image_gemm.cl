// Forward convolution, or with BACKWARD its data gradient, as an implicit GEMM. A row of the result
// is a pixel and a column a channel; the depth runs over filter taps and the source's channels.
//
// A strided data gradient falls into *phases*, the pixels that are equal modulo the stride. Each is
// a dense problem with some of the taps. POINTWISE says that source and result have the same pixels
// and there is one tap, and VOLUME that there is a z axis. PREPARED says that the weights are
// rounded, with their depth contiguous.
//! types: float half bfloat16
//! variant: UNIT=0 TILE_M=64 TILE_N=64 WARPS_M=2 WARPS_N=2 STAGES=2 JOINS=0 A_COPY=16 B_COPY=16 REUSE=0 BACKWARD=1 POINTWISE=0 VOLUME=1 WIDTH=4
//! ptx: sm_90a float UNIT=2 HIDES_PTX=1 TILE_M=128 TILE_N=128 WARPS_M=8 WARPS_N=1 STAGES=3 IN_FLIGHT=0 JOINS=0 A_COPY=16 B_COPY=16 REUSE=0 POINTWISE=0 VOLUME=0 BACKWARD=1 PREPARED=1 WIDTH=4
//! ptx: sm_80 float UNIT=1 TILE_M=128 TILE_N=64 WARPS_M=2 WARPS_N=2 STAGES=2 JOINS=0 A_COPY=16 B_COPY=16 REUSE=0 POINTWISE=0 VOLUME=1 BACKWARD=1 WIDTH=4
//! ptx: sm_80 float UNIT=1 TILE_M=128 TILE_N=64 WARPS_M=2 WARPS_N=2 STAGES=2 JOINS=0 A_COPY=16 B_COPY=16 REUSE=0 POINTWISE=1 VOLUME=0 COMPENSATE=1 BACKWARD=0 WIDTH=4
//! ptx: sm_80 half UNIT=1 TILE_M=128 TILE_N=64 WARPS_M=2 WARPS_N=2 STAGES=2 JOINS=0 A_COPY=4 B_COPY=8 REUSE=1 POINTWISE=0 VOLUME=0 BACKWARD=1 WIDTH=4
//! ptx: sm_90a bfloat16 UNIT=2 HIDES_PTX=1 TILE_M=128 TILE_N=128 WARPS_M=8 WARPS_N=1 STAGES=4 IN_FLIGHT=1 JOINS=1 A_COPY=16 B_COPY=16 REUSE=0 POINTWISE=0 VOLUME=0 BACKWARD=0 WIDTH=8

#define A_TRANSPOSED 0
#if PREPARED
#define B_TRANSPOSED 0
#else
#define B_TRANSPOSED BACKWARD
#endif
#include "ops/conv/epilogue.clh"
#include "ops/conv/tensor_core/tile.clh"

typedef struct {
  int source, result, taps, stride, pad, dilation;
  int phase_tap_stride;  // Between the taps of one phase.
  divisor_t phases;
  divisor_t rows;  // Of one phase.
} axis_t;

typedef struct {
  axis_t z, y, x;
  int rows;     // Of one phase, over the batch.
  int columns;  // The result's channels in one group.
  int groups;
  int source_channels;  // In one group, without padding.
  divisor_t tap_depth;  // The same, padded to whole chunks.
  // What a group has of a pixel of the source, and a row of the weights of a tap, in memory. Only
  // with a single tap may the second be no whole number of chunks.
  int source_run, weight_run;
  divisor_t column_tiles;
  int steps_per_split;
  int result_count;
} problem_t;

// How one phase reads the source along an axis: row i, tap j is at origin + i * row_step +
// j * tap_step, and goes with filter tap first_tap + j * phase_tap_stride.
typedef struct {
  int origin, row_step, tap_step, taps, first_tap;
} walk_t;

INLINE walk_t walk_of(axis_t axis, int phase) {
  if (!BACKWARD) return (walk_t){-axis.pad, axis.stride, axis.dilation, axis.taps, 0};
  if (axis.stride == 1) return (walk_t){axis.pad, 1, -axis.dilation, axis.taps, 0};
  // Moved up by whole strides, so as never to be negative.
  const int margin = axis.taps * axis.dilation;
  for (int tap = 0; tap < min(axis.taps, axis.phase_tap_stride); ++tap) {
    index_t origin = phase + axis.pad - tap * axis.dilation + margin * axis.stride;
    if (peel(&origin, axis.phases) != 0) continue;
    return (walk_t){origin - margin, 1, -divide(axis.phase_tap_stride * axis.dilation, axis.phases),
                    (uint)(axis.taps - tap - 1) / axis.phase_tap_stride + 1, tap};
  }
  return (walk_t){0, 1, 0, 0, 0};
}

#define A_PASSES (TILE_M / PASS_ROWS)

typedef struct {
  problem_t p;
  walk_t z, y, x;
  uint y_taps_inverse, x_taps_inverse;
  int depth;
  int first_column;
  global const store_t* source;
  global const store_t* weights;
  // For each row that this item copies: where its first tap lies.
  int row_offset[A_PASSES], row_z[A_PASSES], row_y[A_PASSES], row_x[A_PASSES];
} copier_t;

// 2^20 / taps, rounded up.
INLINE uint inverse_of(int taps) { return 0xfffff / (uint)max(taps, 1) + 1; }

// Splits a position in the depth into its tap along x, y and z, and its channel (w).
INLINE int4 locate_depth(const copier_t* c, index_t depth) {
  if (POINTWISE) return (int4)(0, 0, 0, depth);
  const int channel = peel(&depth, c->p.tap_depth), line = (uint)depth * c->x_taps_inverse >> 20;
  const int plane = VOLUME ? (uint)line * c->y_taps_inverse >> 20 : 0;
  return (int4)(depth - line * c->x.taps, line - plane * c->y.taps, plane, channel);
}

INLINE void copy_source(const copier_t* c, int step, local char* to) {
  const int depth = step * STEP + copy_chunk() * CHUNK;
  const int4 at = locate_depth(c, depth);
  const int dz = at.z * c->z.tap_step, dx = at.x * c->x.tap_step;
  // A depth past the end is moved off the image.
  const int dy = depth < c->depth ? at.y * c->y.tap_step : INT_MIN / 2;
  const int lines = dz * c->p.y.source + at.y * c->y.tap_step;
  const int shift = (lines * c->p.x.source + dx) * (c->p.source_run * c->p.groups) + at.w;
  UNROLL
  for (int i = 0; i < A_PASSES; ++i) {
    const bool inside = (uint)(c->row_y[i] + dy) < c->p.y.source &&
                        (POINTWISE || (uint)(c->row_x[i] + dx) < c->p.x.source) &&
                        (!VOLUME || (uint)(c->row_z[i] + dz) < c->p.z.source);
    copy_async(to + i * PASS_BYTES, c->source + (c->row_offset[i] + shift), inside,
               c->p.source_run - at.w, A_COPY, REUSE);
  }
}

INLINE int filter_taps(const problem_t* p) {
  return POINTWISE ? 1 : (VOLUME ? p->z.taps : 1) * p->y.taps * p->x.taps;
}

// The filter's tap for a phase's tap.
INLINE int filter_tap(const copier_t* c, int4 at) {
  if (POINTWISE) return 0;
  const int plane = VOLUME ? c->z.first_tap + at.z * c->p.z.phase_tap_stride : 0;
  const int line = plane * c->p.y.taps + c->y.first_tap + at.y * c->p.y.phase_tap_stride;
  return line * c->p.x.taps + c->x.first_tap + at.x * c->p.x.phase_tap_stride;
}

INLINE void copy_weights(const copier_t* c, int step, local char* to) {
  const int taps = filter_taps(&c->p), run = c->p.weight_run;
#if B_TRANSPOSED
  const int column = c->first_column + copy_chunk() * CHUNK;
  UNROLL
  for (int i = 0; i < STEP / PASS_ROWS; ++i) {
    const int depth = step * STEP + copy_row() + i * PASS_ROWS;
    const int4 at = locate_depth(c, depth);
    const bool exists = depth < c->depth && at.w < c->p.source_channels;
    global const store_t* from = c->weights + ((at.w * taps + filter_tap(c, at)) * run + column);
    UNROLL
    for (int panel = 0; panel < TILE_N / STEP; ++panel) {
      const int left = run - column - panel * STEP;
      copy_async(to + panel * PANEL_BYTES + i * PASS_BYTES, from + panel * STEP, exists && left > 0,
                 left, B_COPY, false);
    }
  }
#else
  const int depth = step * STEP + copy_chunk() * CHUNK, column = c->first_column + copy_row();
  const int columns_left = depth < c->depth ? c->p.columns - column : 0;
  const int4 at = locate_depth(c, depth);
  const int within = BACKWARD ? filter_tap(c, at) * run + at.w : depth;
  UNROLL
  for (int i = 0; i < TILE_N / PASS_ROWS; ++i) {
    copy_async(to + i * PASS_BYTES, c->weights + ((column + i * PASS_ROWS) * (taps * run) + within),
               i * PASS_ROWS < columns_left, run - depth, B_COPY, false);
  }
#endif
}

INLINE void copy_step(const copier_t* c, int step, local char* to) {
  copy_source(c, step, to);
  copy_weights(c, step, to + A_BYTES);
}

#include "ops/conv/tensor_core/pipeline.clh"
// It builds on the pipeline.
#include "ops/conv/tensor_core/join.clh"

INLINE void locate_rows(copier_t* c, int first_row) {
  UNROLL
  for (int i = 0; i < A_PASSES; ++i) {
    index_t image = first_row + copy_row() + i * PASS_ROWS;
    const bool exists = image < c->p.rows;
    int pixel = image, y = 0;
    if (!POINTWISE) {
      c->row_x[i] = c->x.origin + peel(&image, c->p.x.rows) * c->x.row_step;
      y = c->y.origin + peel(&image, c->p.y.rows) * c->y.row_step;
      if (VOLUME) {
        c->row_z[i] = c->z.origin + peel(&image, c->p.z.rows) * c->z.row_step;
        image = image * c->p.z.source + c->row_z[i];
      }
      pixel = (image * c->p.y.source + y) * c->p.x.source + c->row_x[i];
    }
    c->row_y[i] = exists ? y : INT_MIN / 4;
    c->row_offset[i] = pixel * c->p.source_run * c->p.groups;
  }
}

// The pixel of the result that a row stands for, or -1.
INLINE int pixel_of(const problem_t* p, int3 phase, index_t row) {
  if (row >= p->rows) return -1;
  if (!BACKWARD || POINTWISE || (VOLUME ? p->z.stride : 1) * p->y.stride * p->x.stride == 1) {
    return row;
  }
  const int x = peel(&row, p->x.rows) * p->x.stride + phase.x;
  const int y = peel(&row, p->y.rows) * p->y.stride + phase.y;
  if (VOLUME) {
    const int z = peel(&row, p->z.rows) * p->z.stride + phase.z;
    if (z >= p->z.result) return -1;
    row = row * p->z.result + z;
  }
  return y < p->y.result && x < p->x.result ? (row * p->y.result + y) * p->x.result + x : -1;
}

// An item stores WIDTH channels of every STORE_ROWS-th row, STORE_BATCH rows at a time.
#define ROW_ITEMS (TILE_N / WIDTH)
#define STORE_ROWS (THREADS / ROW_ITEMS)
#define STORE_BATCH 4
#if ROW_ITEMS > THREADS
#error a row of the tile has more vectors than the group has items
#endif

INLINE realv read_sums(local const float* tile, int m, int n) {
#if WIDTH == 8
  return (float8)(*(local const float4*)(tile + sum_at(m, n)),
                  *(local const float4*)(tile + sum_at(m, n + 4)));
#else
  return *(local const realv*)(tile + sum_at(m, n));
#endif
}

// Adds up the items' sums and squares by channel, and writes them as one part of the moments.
INLINE void store_moments(realv sum, realv squares, local float* tile, int columns_left, int pitch,
                          global float* moments) {
  barrier(CLK_LOCAL_MEM_FENCE);
  local realv* shared = (local realv*)tile + get_local_id(0) / ROW_ITEMS * 2 * ROW_ITEMS +
                        get_local_id(0) % ROW_ITEMS;
  shared[0] = sum;
  shared[ROW_ITEMS] = squares;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = get_local_id(0); i < 2 * TILE_N; i += THREADS) {
    float total = 0;
    UNROLL
    for (int row = 0; row < STORE_ROWS; ++row) total += tile[row * 2 * TILE_N + i];
    if (i % TILE_N < columns_left) moments[i / TILE_N * pitch + i % TILE_N] = total;
  }
}

// Groups are (tile, split, channel group). Splits that do not join write their sums to `partials`
// untouched.
kernel GROUP_SIZE(THREADS, 1, 1) void tensor_core_image(
    problem_t p, global const store_t* source, index_t source_offset, global const store_t* weights,
    index_t weights_offset, global store_t* result, index_t result_offset, index_t result_gap,
    global float* partials, index_t partials_offset, global float* moments, index_t moments_offset,
    EPILOGUE_PARAMETERS) {
  local char memory[LOCAL_BYTES] __attribute__((aligned(1024)));
  const epilogue_t epilogue = EPILOGUE;
  const int group = get_group_id(2);
  index_t row_tile = get_group_id(0);
  const int first_column = peel(&row_tile, p.column_tiles) * TILE_N;
  int3 phase = 0;
  if (BACKWARD && !POINTWISE) {
    phase.x = peel(&row_tile, p.x.phases);
    phase.y = peel(&row_tile, p.y.phases);
    if (VOLUME) phase.z = peel(&row_tile, p.z.phases);
  }

  copier_t c = {p, walk_of(p.z, phase.z), walk_of(p.y, phase.y), walk_of(p.x, phase.x)};
  c.y_taps_inverse = inverse_of(c.y.taps);
  c.x_taps_inverse = inverse_of(c.x.taps);
  c.depth = (POINTWISE ? 1 : (VOLUME ? c.z.taps : 1) * c.y.taps * c.x.taps) * p.tap_depth.value;
  // No tap reaches this phase and nothing else would change what is there, so no row is stored.
  if (BACKWARD && c.depth == 0 && get_num_groups(1) == 1 && epilogue.parts == EPILOGUE_RESIDUAL &&
      epilogue.residual == result + result_offset && result_gap == 0) {
    p.rows = 0;
  }
  c.first_column = first_column;
  c.source = source + source_offset + group * p.source_run;
  const int weight_rows = B_TRANSPOSED ? p.source_channels : p.columns;
  c.weights = weights + weights_offset + group * weight_rows * filter_taps(&p) * p.weight_run;
  locate_rows(&c, row_tile * TILE_M);
  partials += partials_offset;
  if (!multiply_and_join(&c, (c.depth + STEP - 1) / STEP, p.steps_per_split,
                         p.rows - row_tile * TILE_M, partials, memory)) {
    return;
  }

  local float* tile = (local float*)memory;
  const int n = get_local_id(0) % ROW_ITEMS * WIDTH, pitch = p.columns * p.groups;
  const int channel = group * p.columns + first_column + n;
  realv sum = 0, squares = 0;
  if (first_column + n < p.columns && get_local_id(0) < STORE_ROWS * ROW_ITEMS) {
    const realv scale = epilogue_scale_at(&epilogue, channel);
    const realv shift = epilogue_shift_at(&epilogue, channel);
    _Pragma("unroll 1") for (int m = get_local_id(0) / ROW_ITEMS; m < TILE_M;
                             m += STORE_BATCH * STORE_ROWS) {
      int pixel[STORE_BATCH];
      packed_t residual[STORE_BATCH];
      UNROLL
      for (int i = 0; i < STORE_BATCH; ++i) {
        const int row = m + i * STORE_ROWS;
        pixel[i] = row < TILE_M ? pixel_of(&p, phase, row_tile * TILE_M + row) : -1;
        const bool adds = epilogue.parts & EPILOGUE_RESIDUAL && pixel[i] >= 0;
        residual[i] =
            adds ? load_packed(epilogue.residual, pixel[i] * pitch + channel) : (packed_t)0;
      }
      UNROLL
      for (int i = 0; i < STORE_BATCH; ++i) {
        if (pixel[i] < 0) continue;
        realv value = read_sums(tile, m + i * STORE_ROWS, n);
        if (!JOINS && get_num_groups(1) > 1) {
          store_realv(partials, get_group_id(1) * p.result_count + pixel[i] * pitch + channel,
                      value);
          continue;
        }
        if (epilogue.parts != 0) {
          value =
              epilogue_activate(&epilogue, value * scale + shift + unpack(residual[i]), channel);
        }
        storev(result + result_offset, pixel[i] * (pitch + result_gap) + channel, value);
        if (!BACKWARD) sum += value, squares += value * value;
      }
    }
  }
  if (!BACKWARD && moments != 0) {
    store_moments(
        sum, squares, tile, p.columns - first_column, pitch,
        moments + moments_offset + row_tile * 2 * pitch + group * p.columns + first_column);
  }
}
