// The weight gradient as an implicit GEMM. A row of the result is an output channel and a column a
// tap and input channel; the depth runs over the pixels of dy, so both operands are transposed.
//
// POINTWISE says that x and dy have the same pixels and there is one tap, and VOLUME that there is
// a z axis. MAPPED says that the result does not lie in memory as whole, aligned rows.
//! types: float half bfloat16
//! variant: UNIT=0 TILE_M=64 TILE_N=64 WARPS_M=2 WARPS_N=2 STAGES=2 JOINS=0 A_COPY=16 B_COPY=16 REUSE=0 POINTWISE=0 VOLUME=1 MAPPED=1
//! ptx: sm_80 float UNIT=1 TILE_M=128 TILE_N=64 WARPS_M=2 WARPS_N=2 STAGES=2 JOINS=0 A_COPY=16 B_COPY=16 REUSE=0 POINTWISE=0 VOLUME=1 MAPPED=0
//! ptx: sm_80 float UNIT=1 TILE_M=128 TILE_N=64 WARPS_M=2 WARPS_N=2 STAGES=2 JOINS=0 A_COPY=16 B_COPY=16 REUSE=0 POINTWISE=1 VOLUME=0 MAPPED=0 COMPENSATE=1
//! ptx: sm_80 half UNIT=1 TILE_M=128 TILE_N=64 WARPS_M=2 WARPS_N=2 STAGES=2 JOINS=0 A_COPY=4 B_COPY=16 REUSE=1 POINTWISE=0 VOLUME=0 MAPPED=1
//! ptx: sm_90a bfloat16 UNIT=2 HIDES_PTX=1 TILE_M=128 TILE_N=128 WARPS_M=8 WARPS_N=1 STAGES=4 IN_FLIGHT=1 JOINS=1 A_COPY=16 B_COPY=16 REUSE=0 POINTWISE=0 VOLUME=0 MAPPED=1

#define A_TRANSPOSED 1
#define B_TRANSPOSED 1
#include "ops/conv/tensor_core/tile.clh"
#include "ops/conv/tensor_core/weight_map.clh"

typedef struct {
  int input, stride, pad, dilation;
  divisor_t taps;
  divisor_t outputs;
} axis_t;

// Channel counts are those of one group.
typedef struct {
  axis_t z, y, x;
  int pixels;
  int rows;
  int columns;
  int groups;
  divisor_t in_channels;  // Padded to whole chunks.
  int x_run, dy_run;      // What a group has of a pixel, in memory.
  divisor_t column_tiles;
  int steps_per_split;
  int result_count;
} problem_t;

#define B_PANELS (TILE_N / STEP)

typedef struct {
  problem_t p;
  int rows_left;  // From this item's chunk on.
  global const store_t* dy;
  global const store_t* x;
  // For this item's chunk of each panel: where it lies from a window's corner.
  int tap_offset[B_PANELS], tap_z[B_PANELS], tap_y[B_PANELS], tap_x[B_PANELS];
  int channels_left[B_PANELS];
} copier_t;

INLINE void copy_step(const copier_t* c, int step, local char* to) {
  UNROLL
  for (int i = 0; i < STEP / PASS_ROWS; ++i, to += PASS_BYTES) {
    index_t pixel = step * STEP + copy_row() + i * PASS_ROWS;
    const bool exists = pixel < c->p.pixels;
    global const store_t* dy = c->dy + pixel * (c->p.dy_run * c->p.groups);
    UNROLL
    for (int panel = 0; panel < TILE_M / STEP; ++panel) {
      const int left = c->rows_left - panel * STEP;
      copy_async(to + panel * PANEL_BYTES, dy + panel * STEP, exists && left > 0, left, A_COPY,
                 false);
    }

    int z = 0, y = 0, x = 0;
    if (!POINTWISE) {
      x = peel(&pixel, c->p.x.outputs) * c->p.x.stride - c->p.x.pad;
      y = peel(&pixel, c->p.y.outputs) * c->p.y.stride - c->p.y.pad;
      if (VOLUME) {
        z = peel(&pixel, c->p.z.outputs) * c->p.z.stride - c->p.z.pad;
        pixel = pixel * c->p.z.input + z;
      }
      pixel = (pixel * c->p.y.input + y) * c->p.x.input + x;
    }
    const int corner = pixel * (c->p.x_run * c->p.groups);
    if (!exists) y = INT_MIN / 2;
    UNROLL
    for (int panel = 0; panel < B_PANELS; ++panel) {
      const bool inside = (uint)(y + c->tap_y[panel]) < c->p.y.input &&
                          (POINTWISE || (uint)(x + c->tap_x[panel]) < c->p.x.input) &&
                          (!VOLUME || (uint)(z + c->tap_z[panel]) < c->p.z.input);
      copy_async(to + A_BYTES + panel * PANEL_BYTES, c->x + (corner + c->tap_offset[panel]), inside,
                 c->channels_left[panel], B_COPY, REUSE);
    }
  }
}

#include "ops/conv/tensor_core/pipeline.clh"
// It builds on the pipeline.
#include "ops/conv/tensor_core/join.clh"

INLINE void locate_columns(copier_t* c, int first_column) {
  UNROLL
  for (int panel = 0; panel < B_PANELS; ++panel) {
    const int column = first_column + panel * STEP + copy_chunk() * CHUNK;
    index_t tap = column;
    const int channel = POINTWISE ? column : peel(&tap, c->p.in_channels);
    const int x = POINTWISE ? 0 : peel(&tap, c->p.x.taps) * c->p.x.dilation;
    const int y = POINTWISE ? 0 : (VOLUME ? peel(&tap, c->p.y.taps) : tap) * c->p.y.dilation;
    const int z = VOLUME ? tap * c->p.z.dilation : 0;
    const int pixels = (z * c->p.y.input + y) * c->p.x.input + x;
    c->tap_offset[panel] = pixels * c->p.x_run * c->p.groups + channel;
    c->tap_z[panel] = z;
    c->tap_y[panel] = column < c->p.columns ? y : INT_MIN / 4;  // Off the image.
    c->tap_x[panel] = x;
    c->channels_left[panel] = c->p.x_run - channel;
  }
}

// `filter` is that of the tile's first row, counted through all groups.
INLINE void store_rows(const problem_t* p, local const float* tile, int filter, int rows,
                       int first_column, global float* dw, bool add) {
  dw += filter * p->columns + first_column;
  _Pragma("unroll 4") for (int i = get_local_id(0); i < TILE_M * TILE_N / 4; i += THREADS) {
    const int m = i / (TILE_N / 4), n = i % (TILE_N / 4) * 4;
    if (m >= rows || first_column + n >= p->columns) continue;
    const float4 sums = *(local const float4*)(tile + sum_at(m, n));
    global float4* to = (global float4*)(dw + m * p->columns + n);
    *to = add ? *to + sums : sums;
  }
}

INLINE void store_mapped(const problem_t* p, const weight_map_t* map, local const float* tile,
                         int filter, int rows, int first_column, global float* dw, bool add) {
  const int end = min(rows, TILE_M);
  for (int n = lane_id(); n < min(TILE_N, p->columns - first_column); n += 32) {
    index_t tap = first_column + n;
    const int channel = peel(&tap, p->in_channels);
    _Pragma("unroll 4") for (int m = get_local_id(0) / 32; m < end; m += THREADS / 32) {
      const int at = original_weight(map, filter + m, tap, channel);
      const float sum = tile[sum_at(m, n)];
      if (at >= 0) dw[at] = add ? dw[at] + sum : sum;
    }
  }
}

// Groups are (tile, split, channel group). `dw` has a whole gradient for each split, unless
// those join in `scratch`.
kernel GROUP_SIZE(THREADS, 1,
                  1) void tensor_core_weights(problem_t p, weight_map_t map,
                                              global const store_t* x, index_t x_offset,
                                              global const store_t* dy, index_t dy_offset,
                                              global float* dw, index_t dw_offset, index_t add,
                                              global float* scratch, index_t scratch_offset) {
  local char memory[LOCAL_BYTES] __attribute__((aligned(1024)));
  const int group = get_group_id(2);
  index_t row_tile = get_group_id(0);
  const int first_column = peel(&row_tile, p.column_tiles) * TILE_N, first_row = row_tile * TILE_M;

  const int own_row = first_row + copy_chunk() * CHUNK;
  copier_t c = {p, p.rows - own_row, dy + dy_offset + group * p.dy_run + own_row,
                x + x_offset + group * p.x_run};
  locate_columns(&c, first_column);
  const int filter = group * p.rows + first_row, rows = p.rows - first_row;
  if (!multiply_and_join(&c, (p.pixels + STEP - 1) / STEP, p.steps_per_split, rows,
                         scratch + scratch_offset, memory)) {
    return;
  }

  dw += dw_offset + (JOINS ? 0 : get_group_id(1) * p.result_count);
  if (MAPPED) {
    store_mapped(&p, &map, (local float*)memory, filter, rows, first_column, dw, add);
  } else {
    store_rows(&p, (local float*)memory, filter, rows, first_column, dw, add);
  }
}
