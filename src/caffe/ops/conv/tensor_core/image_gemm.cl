// Forward convolution, or with BACKWARD its data gradient, as an implicit GEMM. A row of the result
// is a pixel and a column a channel; the depth runs over filter taps and the source's channels.
//
// A strided data gradient falls into *phases*, the pixels that are equal modulo the stride. Each is
// a dense problem with some of the taps. POINTWISE says that source and result have the same pixels
// and there is one tap. PREPARED says that the weights are rounded, with their depth contiguous.
//! types: float half bfloat16
//! variant: UNIT=0 TILE_M=64 TILE_N=64 WARPS_M=2 WARPS_N=2 STAGES=2 BACKWARD=1 POINTWISE=0 WIDTH=4
//! ptx: sm_90a float UNIT=2 TILE_M=128 TILE_N=128 WARPS_M=8 WARPS_N=1 STAGES=3 IN_FLIGHT=0 POINTWISE=0 BACKWARD=1 PREPARED=1 WIDTH=4
//! ptx: sm_80 float UNIT=1 TILE_M=128 TILE_N=64 WARPS_M=2 WARPS_N=2 STAGES=2 POINTWISE=0 BACKWARD=1 WIDTH=4
//! ptx: sm_80 float UNIT=1 TILE_M=128 TILE_N=64 WARPS_M=2 WARPS_N=2 STAGES=2 POINTWISE=1 COMPENSATE=1 BACKWARD=0 WIDTH=4
//! ptx: sm_80 half UNIT=1 TILE_M=128 TILE_N=64 WARPS_M=2 WARPS_N=2 STAGES=2 POINTWISE=0 REUSE=1 BACKWARD=1 WIDTH=8
//! ptx: sm_90a bfloat16 UNIT=2 TILE_M=128 TILE_N=128 WARPS_M=8 WARPS_N=1 STAGES=4 IN_FLIGHT=1 POINTWISE=0 BACKWARD=0 WIDTH=8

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
  axis_t y, x;
  int rows;     // Of one phase, over the batch.
  int columns;  // The result's channels in one group.
  int groups;
  int source_channels;  // In one group, without padding.
  divisor_t tap_depth;  // The same, padded to whole chunks.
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
  walk_t y, x;
  uint x_taps_inverse;  // 2^20 / x.taps, rounded up.
  int depth;
  int first_column;
  global const store_t* source;
  global const store_t* weights;
  // For each row that this item copies: where its first tap lies.
  int row_offset[A_PASSES], row_y[A_PASSES], row_x[A_PASSES];
} copier_t;

// Splits a position in the depth into its tap along y and x, and its channel.
INLINE int3 locate_depth(const copier_t* c, index_t depth) {
  if (POINTWISE) return (int3)(0, 0, depth);
  const int channel = peel(&depth, c->p.tap_depth), tap_y = (uint)depth * c->x_taps_inverse >> 20;
  return (int3)(tap_y, depth - tap_y * c->x.taps, channel);
}

INLINE void copy_source(const copier_t* c, int step, local char* to) {
  const int depth = step * STEP + copy_chunk() * CHUNK;
  const int3 at = locate_depth(c, depth);
  // A depth past the end is moved off the image.
  const int dy = depth < c->depth ? at.s0 * c->y.tap_step : INT_MIN / 2, dx = at.s1 * c->x.tap_step;
  const int pitch = c->p.tap_depth.value * c->p.groups;
  const int shift = (at.s0 * c->y.tap_step * c->p.x.source + dx) * pitch + at.s2;
  UNROLL
  for (int i = 0; i < A_PASSES; ++i) {
    const bool inside = (uint)(c->row_y[i] + dy) < c->p.y.source &&
                        (POINTWISE || (uint)(c->row_x[i] + dx) < c->p.x.source);
    copy_async_cached(to + i * PASS_BYTES, c->source + (c->row_offset[i] + shift), inside);
  }
}

// The filter's tap for a phase's tap.
INLINE int filter_tap(const copier_t* c, int3 at) {
  if (POINTWISE) return 0;
  return (c->y.first_tap + at.s0 * c->p.y.phase_tap_stride) * c->p.x.taps + c->x.first_tap +
         at.s1 * c->p.x.phase_tap_stride;
}

INLINE void copy_weights(const copier_t* c, int step, local char* to) {
  const int taps = POINTWISE ? 1 : c->p.y.taps * c->p.x.taps;
#if B_TRANSPOSED
  const int column = c->first_column + copy_chunk() * CHUNK;
  const int pitch = (c->p.columns + CHUNK - 1) & -CHUNK;
  UNROLL
  for (int i = 0; i < STEP / PASS_ROWS; ++i) {
    const int depth = step * STEP + copy_row() + i * PASS_ROWS;
    const int3 at = locate_depth(c, depth);
    const bool exists = depth < c->depth && at.s2 < c->p.source_channels;
    global const store_t* from = c->weights + ((at.s2 * taps + filter_tap(c, at)) * pitch + column);
    UNROLL
    for (int panel = 0; panel < TILE_N / STEP; ++panel) {
      copy_async(to + panel * PANEL_BYTES + i * PASS_BYTES, from + panel * STEP,
                 exists && column + panel * STEP < pitch);
    }
  }
#else
  const int depth = step * STEP + copy_chunk() * CHUNK, column = c->first_column + copy_row();
  const int columns_left = depth < c->depth ? c->p.columns - column : 0;
  const int3 at = locate_depth(c, depth);
  const int within = BACKWARD ? filter_tap(c, at) * c->p.tap_depth.value + at.s2 : depth;
  const int pitch = taps * c->p.tap_depth.value;
  UNROLL
  for (int i = 0; i < TILE_N / PASS_ROWS; ++i) {
    copy_async(to + i * PASS_BYTES, c->weights + ((column + i * PASS_ROWS) * pitch + within),
               i * PASS_ROWS < columns_left);
  }
#endif
}

INLINE void copy_step(const copier_t* c, int step, local char* to) {
  copy_source(c, step, to);
  copy_weights(c, step, to + A_BYTES);
}

#include "ops/conv/tensor_core/pipeline.clh"

INLINE void locate_rows(copier_t* c, int first_row) {
  UNROLL
  for (int i = 0; i < A_PASSES; ++i) {
    index_t image = first_row + copy_row() + i * PASS_ROWS;
    const bool exists = image < c->p.rows;
    int pixel = image, y = 0;
    if (!POINTWISE) {
      c->row_x[i] = c->x.origin + peel(&image, c->p.x.rows) * c->x.row_step;
      y = c->y.origin + peel(&image, c->p.y.rows) * c->y.row_step;
      pixel = (image * c->p.y.source + y) * c->p.x.source + c->row_x[i];
    }
    c->row_y[i] = exists ? y : INT_MIN / 4;
    c->row_offset[i] = pixel * c->p.tap_depth.value * c->p.groups;
  }
}

// The pixel of the result that a row stands for, or -1.
INLINE int pixel_of(const problem_t* p, int2 phase, index_t row) {
  if (row >= p->rows) return -1;
  if (!BACKWARD || POINTWISE || p->y.stride * p->x.stride == 1) return row;
  const int x = peel(&row, p->x.rows) * p->x.stride + phase.x;
  const int y = peel(&row, p->y.rows) * p->y.stride + phase.y;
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

// Groups are (tile, split, channel group). With several splits the sums go to `partials` untouched.
kernel GROUP_SIZE(THREADS, 1, 1) void tensor_core_image(
    problem_t p, global const store_t* source, index_t source_offset, global const store_t* weights,
    index_t weights_offset, global store_t* result, index_t result_offset, index_t result_gap,
    global float* partials, index_t partials_offset, global float* moments, index_t moments_offset,
    EPILOGUE_PARAMETERS) {
  local char memory[LOCAL_BYTES] __attribute__((aligned(1024)));
  const int split = get_group_id(1), group = get_group_id(2);
  index_t row_tile = get_group_id(0);
  const int first_column = peel(&row_tile, p.column_tiles) * TILE_N;
  int2 phase = 0;
  if (BACKWARD && !POINTWISE) {
    phase.x = peel(&row_tile, p.x.phases);
    phase.y = peel(&row_tile, p.y.phases);
  }

  copier_t c = {p, walk_of(p.y, phase.y), walk_of(p.x, phase.x)};
  c.x_taps_inverse = POINTWISE ? 0 : 0xfffff / (uint)max(c.x.taps, 1) + 1;
  c.depth = POINTWISE ? p.tap_depth.value : c.y.taps * c.x.taps * p.tap_depth.value;
  c.first_column = first_column;
  c.source = source + source_offset + group * p.tap_depth.value;
  const int group_weights = B_TRANSPOSED ? p.source_channels * ((p.columns + CHUNK - 1) & -CHUNK)
                                         : p.columns * p.tap_depth.value;
  c.weights = weights + weights_offset + group * group_weights * p.y.taps * p.x.taps;
  locate_rows(&c, row_tile * TILE_M);
  const int first_step = split * p.steps_per_split, steps = (c.depth + STEP - 1) / STEP;
  multiply_tile(&c, first_step, min(first_step + p.steps_per_split, steps), memory);

  local float* tile = (local float*)memory;
  const epilogue_t epilogue = EPILOGUE;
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
        if (get_num_groups(1) > 1) {
          store_realv(partials + partials_offset,
                      split * p.result_count + pixel[i] * pitch + channel, value);
          continue;
        }
        if (epilogue.parts != 0) {
          value = epilogue_rectify(&epilogue, value * scale + shift + unpack(residual[i]));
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
