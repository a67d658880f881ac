// The weight gradient as an implicit GEMM. A row of the result is an output channel and a column a
// tap and input channel; the depth runs over the pixels of dy, so both operands are transposed.
// POINTWISE says that x and dy have the same pixels and there is one tap.
//! types: float half bfloat16
//! variant: UNIT=0 TILE_M=64 TILE_N=64 WARPS_M=2 WARPS_N=2 STAGES=2 POINTWISE=0
//! ptx: sm_80 float UNIT=1 TILE_M=128 TILE_N=64 WARPS_M=2 WARPS_N=2 STAGES=2 POINTWISE=0
//! ptx: sm_80 float UNIT=1 TILE_M=128 TILE_N=64 WARPS_M=2 WARPS_N=2 STAGES=2 POINTWISE=1 COMPENSATE=1
//! ptx: sm_80 half UNIT=1 TILE_M=128 TILE_N=64 WARPS_M=2 WARPS_N=2 STAGES=2 POINTWISE=0 REUSE=1
//! ptx: sm_90a bfloat16 UNIT=2 TILE_M=128 TILE_N=128 WARPS_M=8 WARPS_N=1 STAGES=4 IN_FLIGHT=1 POINTWISE=0

#define A_TRANSPOSED 1
#define B_TRANSPOSED 1
#include "ops/conv/tensor_core/tile.clh"

typedef struct {
  int input, stride, pad, dilation;
  divisor_t taps;
  divisor_t outputs;
} axis_t;

// Channel counts are those of one group; x and dy have theirs padded to whole chunks.
typedef struct {
  axis_t y, x;
  int pixels;
  int rows;
  int columns;
  int groups;
  divisor_t in_channels;
  divisor_t column_tiles;
  int steps_per_split;
} problem_t;

#define B_PANELS (TILE_N / STEP)

typedef struct {
  problem_t p;
  int rows_left;  // From this item's chunk on.
  global const store_t* dy;
  global const store_t* x;
  // For this item's chunk of each panel: where it lies from a window's corner.
  int tap_offset[B_PANELS], tap_y[B_PANELS], tap_x[B_PANELS];
} copier_t;

INLINE int padded_rows(const problem_t* p) { return (p->rows + CHUNK - 1) & -CHUNK; }

INLINE void copy_step(const copier_t* c, int step, local char* to) {
  UNROLL
  for (int i = 0; i < STEP / PASS_ROWS; ++i, to += PASS_BYTES) {
    index_t pixel = step * STEP + copy_row() + i * PASS_ROWS;
    const bool exists = pixel < c->p.pixels;
    global const store_t* dy = c->dy + pixel * (padded_rows(&c->p) * c->p.groups);
    UNROLL
    for (int panel = 0; panel < TILE_M / STEP; ++panel) {
      copy_async(to + panel * PANEL_BYTES, dy + panel * STEP,
                 exists && panel * STEP < c->rows_left);
    }

    int y = 0, x = 0;
    if (!POINTWISE) {
      x = peel(&pixel, c->p.x.outputs) * c->p.x.stride - c->p.x.pad;
      y = peel(&pixel, c->p.y.outputs) * c->p.y.stride - c->p.y.pad;
      pixel = (pixel * c->p.y.input + y) * c->p.x.input + x;
    }
    const int corner = pixel * (c->p.in_channels.value * c->p.groups);
    if (!exists) y = INT_MIN / 2;
    UNROLL
    for (int panel = 0; panel < B_PANELS; ++panel) {
      const bool inside = (uint)(y + c->tap_y[panel]) < c->p.y.input &&
                          (POINTWISE || (uint)(x + c->tap_x[panel]) < c->p.x.input);
      copy_async_cached(to + A_BYTES + panel * PANEL_BYTES, c->x + (corner + c->tap_offset[panel]),
                        inside);
    }
  }
}

#include "ops/conv/tensor_core/pipeline.clh"

INLINE void locate_columns(copier_t* c, int first_column) {
  UNROLL
  for (int panel = 0; panel < B_PANELS; ++panel) {
    const int column = first_column + panel * STEP + copy_chunk() * CHUNK;
    index_t tap = column;
    const int channel = POINTWISE ? column : peel(&tap, c->p.in_channels);
    const int x = POINTWISE ? 0 : peel(&tap, c->p.x.taps) * c->p.x.dilation;
    const int y = POINTWISE ? 0 : tap * c->p.y.dilation;
    c->tap_offset[panel] = (y * c->p.x.input + x) * c->p.in_channels.value * c->p.groups + channel;
    c->tap_y[panel] = column < c->p.columns ? y : INT_MIN / 4;  // Off the image.
    c->tap_x[panel] = x;
  }
}

// Groups are (tile, split, channel group). `dw` has a whole gradient for each split.
kernel GROUP_SIZE(THREADS, 1, 1) void tensor_core_weights(problem_t p, global const store_t* x,
                                                          index_t x_offset,
                                                          global const store_t* dy,
                                                          index_t dy_offset, global float* dw,
                                                          index_t dw_offset, index_t add) {
  local char memory[LOCAL_BYTES] __attribute__((aligned(1024)));
  const int split = get_group_id(1), group = get_group_id(2);
  index_t row_tile = get_group_id(0);
  const int first_column = peel(&row_tile, p.column_tiles) * TILE_N, first_row = row_tile * TILE_M;

  const int own_row = first_row + copy_chunk() * CHUNK;
  copier_t c = {p, p.rows - own_row, dy + dy_offset + group * padded_rows(&p) + own_row,
                x + x_offset + group * p.in_channels.value};
  locate_columns(&c, first_column);
  const int first_step = split * p.steps_per_split, steps = (p.pixels + STEP - 1) / STEP;
  multiply_tile(&c, first_step, min(first_step + p.steps_per_split, steps), memory);

  dw += dw_offset + ((split * p.groups + group) * p.rows + first_row) * p.columns + first_column;
  _Pragma("unroll 4") for (int i = get_local_id(0); i < TILE_M * TILE_N / 4; i += THREADS) {
    const int m = i / (TILE_N / 4), n = i % (TILE_N / 4) * 4;
    if (first_row + m >= p.rows || first_column + n >= p.columns) continue;
    const float4 sums = *(local const float4*)((local const float*)memory + sum_at(m, n));
    global float4* to = (global float4*)(dw + m * p.columns + n);
    *to = add ? *to + sums : sums;
  }
}
