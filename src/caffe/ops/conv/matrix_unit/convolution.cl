// The implicit GEMM of implicit_gemm/geometry.clh, in any direction, on a unit of unit.clh.
//! types: half
//! variant: UNIT=0 EMULATED=1 WAVE=32 ROWS=32 COLUMNS=32 WAVES_DOWN=1 WAVES_ACROSS=2 DIRECTION=1 AXES=2 PHASED=1 ROWS_RUN=8 COLUMNS_RUN=1 WIDTH=1
//! ptx: sm_75 half UNIT=5 EMULATED=0 WAVE=32 ROWS=32 COLUMNS=32 WAVES_DOWN=1 WAVES_ACROSS=2 DIRECTION=0 AXES=0 PHASED=0 ROWS_RUN=8 COLUMNS_RUN=8 WIDTH=4

#include "ops/conv/implicit_gemm/geometry.clh"
#include "ops/conv/matrix_unit/unit.clh"

#define ROWS_ACROSS (DIRECTION == WEIGHT_GRADIENT)
#define COLUMNS_ACROSS (DIRECTION != FORWARD)
#define GATHERED_SIDE (DIRECTION == WEIGHT_GRADIENT ? COLUMN_SIDE : ROW_SIDE)

typedef struct {
  const geometry_t* g;
  const product_t* product;
  global const store_t* image;
  global const store_t* dense;
} source_t;

INLINE global const store_t* data_of(const source_t* s, int side) {
  return side == GATHERED_SIDE ? s->image : s->dense;
}

INLINE index_t count_lines(const source_t* s, int side) {
  return side == ROW_SIDE ? row_count(s->g) : column_count(s->g);
}

INLINE place_t place_of_line(const source_t* s, int side, index_t line) {
  if (side == GATHERED_SIDE) return gathered_outer_place(s->g, s->product, line);
  return (place_t){dense_outer_offset(s->g, line)};
}

INLINE place_t place_of_depth(const source_t* s, int side, index_t depth) {
  if (side == GATHERED_SIDE) return gathered_depth_place(s->g, s->product, depth);
  return (place_t){dense_depth_offset(s->g, s->product, depth)};
}

INLINE bool has_element(const source_t* s, int side, const place_t* line, const place_t* depth) {
  return side != GATHERED_SIDE || is_inside(s->g, line, depth);
}

// It builds on the functions above.
#include "ops/conv/matrix_unit/tile.clh"

// Adds up the items' sums and squares by column. `moments` points at the tile's first channel.
// The barriers are not under `is_wanted`, as PoCL miscompiles a branch that follows such a one.
INLINE void write_moments(bool is_wanted, realv sum, realv squares, local float* memory,
                          index_t columns, index_t channels, global float* moments) {
  const uint item = get_local_id(0);
  local float* own = memory + item / ITEMS_ACROSS * 2 * COLUMNS + my_column();
  barrier(CLK_LOCAL_MEM_FENCE);
  *(local realv*)own = sum;
  *(local realv*)(own + COLUMNS) = squares;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (uint i = item; is_wanted && i < 2 * COLUMNS; i += ITEMS) {
    float total = 0;
    for (int down = 0; down < ITEMS_DOWN; ++down) total += memory[down * 2 * COLUMNS + i];
    if ((index_t)(i % COLUMNS) < columns) moments[i / COLUMNS * channels + i % COLUMNS] = total;
  }
}

// Work-groups go by column, row, group, phase and split.
kernel UNIT_KERNEL void matrix_unit_convolution(
    geometry_t geometry, divisor_t column_tiles, divisor_t row_tiles, index_t split_depth,
    global const store_t* restrict image, index_t image_offset,
    global const store_t* restrict dense, index_t dense_offset, OUTPUT_PARAMETERS,
    global real* moments, index_t moments_offset, int with_moments) {
  local uint4 vectors[LARGER(LOCAL_WORDS, 2 * ITEMS * WIDTH) / 4];
  local float* memory = (local float*)vectors;
  const geometry_t* g = &geometry;

  index_t split = get_group_id(0);
  const index_t first_column = peel(&split, column_tiles) * COLUMNS;
  const index_t row_tile = peel(&split, row_tiles), first_row = row_tile * ROWS;
  const index_t group = peel(&split, g->groups);
  const product_t product = product_at(g, group, PHASED ? peel(&split, g->phases) : 0);
  const index_t begin = split * split_depth;
  const source_t source = {g, &product, image + (image_offset + gathered_start(g, &product)),
                           dense + (dense_offset + dense_start(g, &product))};
  totals_t totals;
  multiply_tile(&source, first_row, first_column, begin,
                min(begin + split_depth, depth_extent(g, &product)), (local uint*)vectors, totals);

  const epilogue_t epilogue = EPILOGUE;
  const bool has_column = first_column + my_column() < column_count(g);
  const index_t column = has_column ? first_column + my_column() : 0;
  const index_t channel = first_channel(g, &product) + column;
  const realv scale = epilogue_scale_at(&epilogue, channel);
  const realv shift = epilogue_shift_at(&epilogue, channel);
  sums += sums_offset + split * result_count;
  realv sum = 0, squares = 0;
  EACH(band, BANDS) {
    publish_band(totals, band, memory);
    EACH_TURN(turn) {
      const int row = my_row(turn);
      const index_t start = row_position(g, &product, first_row + band * BAND_ROWS + row);
      if (start < 0 || !has_column) continue;
      realv value = sums_in_band(memory, row);
      if (DIRECTION == WEIGHT_GRADIENT || output != OUTPUT_FINAL) {
        if (output == OUTPUT_ADDED_SUMS) value += load_realv(sums, start + column);
        store_realv(sums, start + column, value);
        continue;
      }
      value = value * scale + shift + epilogue_residual_at(&epilogue, start + column);
      value = epilogue_activate(&epilogue, value, channel);
      storev(result + result_offset, past_gaps(start, result_channels, result_gap) + column, value);
      sum += value, squares += value * value;
    }
  }
  if (DIRECTION == FORWARD) {
    const index_t channels = result_channels.value;
    moments += moments_offset + row_tile * 2 * channels + first_channel(g, &product) + first_column;
    write_moments(with_moments, sum, squares, memory, column_count(g) - first_column, channels,
                  moments);
  }
}
