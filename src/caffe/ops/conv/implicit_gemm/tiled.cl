// The implicit GEMM for GPUs. A work-group makes ROWS x COLUMNS of one product, DEPTH terms at a
// time, through two stages of local memory; a work-item keeps ITEM_ROWS x ITEM_COLUMNS of the sums,
// in blocks of 4 x 4 that are spread over the tile. WIDTH (1 or 4) is that of the result's stores.
//! types: float double half bfloat16
// clang-format off
//! variant: DIRECTION=0 AXES=0 PHASED=0 GATHERED_RUN=4 DENSE_RUN=4 WIDTH=4 ROWS=32 COLUMNS=32 DEPTH=8 ITEM_ROWS=4 ITEM_COLUMNS=4
//! variant: DIRECTION=1 AXES=2 PHASED=1 GATHERED_RUN=4 DENSE_RUN=1 WIDTH=1 ROWS=32 COLUMNS=32 DEPTH=8 ITEM_ROWS=4 ITEM_COLUMNS=4
//! variant: DIRECTION=2 AXES=2 PHASED=0 GATHERED_RUN=1 DENSE_RUN=4 WIDTH=1 ROWS=32 COLUMNS=32 DEPTH=8 ITEM_ROWS=4 ITEM_COLUMNS=4
// clang-format on

#define ITEMS_DOWN (ROWS / ITEM_ROWS)
#define ITEMS_ACROSS (COLUMNS / ITEM_COLUMNS)
#define ITEMS (ITEMS_DOWN * ITEMS_ACROSS)

#include "ops/conv/implicit_gemm/tile_loader.clh"

// The local memory also holds each work-item's moments, after the last tile.
#define MOMENTS_SIZE (2 * ITEMS_DOWN * COLUMNS)
#define LOCAL_SIZE (2 * STAGE_SIZE > MOMENTS_SIZE ? 2 * STAGE_SIZE : MOMENTS_SIZE)

// A work-item's place among the others. Any 32 neighbours cover few rows and columns, and any four
// make a square, which lets local memory serve two of them with each read.
typedef struct {
  uint down, across;
} seat_t;

INLINE seat_t seat_of(uint item) {
  const uint wide = ITEMS_ACROSS < 8 ? ITEMS_ACROSS : 8, high = 32 / wide;
  const uint lane = item % 32, block = item / 32, square = lane / 4;
  const seat_t seat = {
      block / (ITEMS_ACROSS / wide) * high + square / (wide / 2) * 2 + lane / 2 % 2,
      block % (ITEMS_ACROSS / wide) * wide + square % (wide / 2) * 2 + lane % 2};
  return seat;
}

// Where a work-item's i-th row and j-th column lie in the tile.
#define TILE_ROW(seat, i) ((i) / 4 * 4 * ITEMS_DOWN + (seat).down * 4 + (i) % 4)
#define TILE_COLUMN(seat, j) ((j) / 4 * 4 * ITEMS_ACROSS + (seat).across * 4 + (j) % 4)

// A work-item's share of one line of each tile.
typedef struct {
  real rows[ITEM_ROWS];
  real columns[ITEM_COLUMNS];
} factors_t;

INLINE void read_four(local const real* from, real* to) {
  const real4 values = *(local const real4*)from;
  to[0] = values.s0;
  to[1] = values.s1;
  to[2] = values.s2;
  to[3] = values.s3;
}

#ifndef PIPE
#define PIPE 2
#endif
#define read_factors(stage, depth, seat, factors) read_factors2(stage, 0, depth, seat, factors)
INLINE void read_factors2(local const real* stage, uint h, int depth, seat_t seat,
                          factors_t* factors) {
  local const real* gathered = stage + h * LINE(GATHERED, DEPTH / 2) + LINE(GATHERED, depth);
  local const real* dense = stage + h * LINE(DENSE, DEPTH / 2) + DENSE_TILE + LINE(DENSE, depth);
  local const real* rows = (DIRECTION == WEIGHT_GRADIENT ? dense : gathered) + seat.down * 4;
  local const real* columns = (DIRECTION == WEIGHT_GRADIENT ? gathered : dense) + seat.across * 4;
  UNROLL
  for (int i = 0; i < ITEM_ROWS; i += 4) read_four(rows + i * ITEMS_DOWN, factors->rows + i);
  UNROLL
  for (int j = 0; j < ITEM_COLUMNS; j += 4) {
    read_four(columns + j * ITEMS_ACROSS, factors->columns + j);
  }
}

typedef real totals_t[ITEM_ROWS][ITEM_COLUMNS];

// Goes back and forth, so that each multiplication shares a factor with the one before.
INLINE void accumulate(const factors_t* factors, totals_t totals) {
  UNROLL
  for (int i = 0; i < ITEM_ROWS; ++i) {
    UNROLL
    for (int step = 0; step < ITEM_COLUMNS; ++step) {
      const int j = i % 2 ? ITEM_COLUMNS - 1 - step : step;
      totals[i][j] += factors->rows[i] * factors->columns[j];
    }
  }
}

INLINE realv vector_at(const real* values) {
#if WIDTH == 4
  return (real4)(values[0], values[1], values[2], values[3]);
#else
  return values[0];
#endif
}

// `positions` are those of the work-item's rows; `column` and `channel` are the tile's first.
INLINE void write_sums(totals_t totals, const index_t* positions, seat_t seat, index_t column,
                       index_t columns, bool add, global real* sums) {
  UNROLL
  for (int j = 0; j < ITEM_COLUMNS; j += WIDTH) {
    const index_t at = column + TILE_COLUMN(seat, j);
    if (at >= columns) continue;
    realv values[ITEM_ROWS];
    UNROLL
    for (int i = 0; i < ITEM_ROWS; ++i) values[i] = vector_at(totals[i] + j);
    if (add && DIRECTION == WEIGHT_GRADIENT) {
      UNROLL
      for (int i = 0; i < ITEM_ROWS; ++i) {
        if (positions[i] >= 0) values[i] += load_realv(sums, positions[i] + at);
      }
    }
    UNROLL
    for (int i = 0; i < ITEM_ROWS; ++i) {
      if (positions[i] >= 0) store_realv(sums, positions[i] + at, values[i]);
    }
  }
}

// Applies the epilogue to a vector in each of the work-item's rows. Each part is one branch for
// all of them, and every residual is on its way before the first store.
INLINE void finish_vectors(const epilogue_t* epilogue, const index_t* positions, index_t column,
                           index_t channel, realv* values) {
  if (epilogue->parts & (EPILOGUE_SCALE | EPILOGUE_SHIFT)) {
    const realv scale = epilogue_scale_at(epilogue, channel);
    const realv shift = epilogue_shift_at(epilogue, channel);
    UNROLL
    for (int i = 0; i < ITEM_ROWS; ++i) values[i] = values[i] * scale + shift;
  }
  if (epilogue->parts & EPILOGUE_RESIDUAL) {
    realv residuals[ITEM_ROWS];
    UNROLL
    for (int i = 0; i < ITEM_ROWS; ++i) {
      residuals[i] =
          positions[i] >= 0 ? loadv(epilogue->residual, positions[i] + column) : (realv)0;
    }
    UNROLL
    for (int i = 0; i < ITEM_ROWS; ++i) values[i] += residuals[i];
  }
  if (epilogue->parts & EPILOGUE_RECTIFIER) {
    UNROLL
    for (int i = 0; i < ITEM_ROWS; ++i) values[i] = epilogue_rectify(epilogue, values[i]);
  }
}

INLINE void note_moments(const realv* values, const index_t* positions, local real* to) {
  realv sum = 0, squares = 0;
  UNROLL
  for (int i = 0; i < ITEM_ROWS; ++i) {
    if (positions[i] < 0) continue;
    sum += values[i];
    squares += values[i] * values[i];
  }
  *(local realv*)to = sum;
  *(local realv*)(to + COLUMNS) = squares;
}

// Adds up what note_moments left. `moments` points at the tile's first channel.
INLINE void write_moments(local const real* shares, uint item, index_t columns, index_t channels,
                          global real* moments) {
  for (uint i = item; i < 2 * COLUMNS; i += ITEMS) {
    real sum = 0;
    UNROLL
    for (int down = 0; down < ITEMS_DOWN; ++down) sum += shares[down * 2 * COLUMNS + i];
    if ((index_t)(i % COLUMNS) < columns) moments[i / COLUMNS * channels + i % COLUMNS] = sum;
  }
}

// Work-groups go by column, phase, row, group and split, so neighbours gather from the same pixels.
kernel GROUP_SIZE(ITEMS, 1, 1) void tiled_implicit_gemm(
    geometry_t geometry, divisor_t column_tiles, divisor_t row_tiles, index_t split_depth,
    global const store_t* restrict image, index_t image_offset,
    global const store_t* restrict dense, index_t dense_offset, OUTPUT_PARAMETERS,
    global real* moments, index_t moments_offset, int with_moments) {
  local real4 local_vectors[LOCAL_SIZE / 4];
  local real* stages = (local real*)local_vectors;
  const geometry_t* g = &geometry;
  const uint item = get_local_id(0);
  const seat_t seat = seat_of(item);

  index_t split = get_group_id(0);
  const index_t column = peel(&split, column_tiles) * COLUMNS;
  const index_t phase = PHASED ? peel(&split, g->phases) : 0;
  const index_t row_tile = peel(&split, row_tiles), row = row_tile * ROWS;
  const index_t group = peel(&split, g->groups);
  const product_t product = product_at(g, group, phase);
  const index_t begin = split * split_depth;
  const index_t end = min(begin + split_depth, depth_extent(g, &product));

  loader_t loader;
  loader.image = image + image_offset;
  loader.dense = dense + dense_offset;
  aim_loader(&loader, g, &product, item, DIRECTION == WEIGHT_GRADIENT ? column : row,
             DIRECTION == WEIGHT_GRADIENT ? row : column);
  fetch(&loader, g, &product, item, begin, end);
  stash(&loader, item, stages);
  if (PIPE % 3 == 0) fetch(&loader, g, &product, item, begin + DEPTH, end);
  barrier(CLK_LOCAL_MEM_FENCE);

  totals_t totals;
  UNROLL
  for (int i = 0; i < ITEM_ROWS; ++i) {
    UNROLL
    for (int j = 0; j < ITEM_COLUMNS; ++j) totals[i][j] = 0;
  }
  // Factors are read one depth ahead. So the last depth of a tile is multiplied after the barrier,
  // while the first of the next is on its way. The fetch ends the loop's body rather than starts
  // it, or NVIDIA's compiler would move it down to the stash to save registers.
  factors_t factors[2];
  read_factors(stages, 0, seat, &factors[0]);
  uint stage = 0;
#if PIPE == 2
  for (index_t start = begin; start < end; start += DEPTH) {
    fetch(&loader, g, &product, item, start + DEPTH, end);
    local const real* tile = stages + stage;
    _Pragma("unroll 1") for (uint half_tile = 0; half_tile < 2; ++half_tile) {
      UNROLL
      for (int depth = 0; depth < DEPTH / 2; ++depth) {
        read_factors2(tile, half_tile, depth, seat, &factors[0]);
        accumulate(&factors[0], totals);
      }
    }
    stage = STAGE_SIZE - stage;
    stash(&loader, item, stages + stage);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
#elif PIPE == 1
  for (index_t start = begin; start < end; start += DEPTH) {
    fetch(&loader, g, &product, item, start + DEPTH, end);
    local const real* tile = stages + stage;
    _Pragma("unroll 1") for (uint h = 0; h < 2; ++h) {
      UNROLL
      for (int depth = 0; depth < DEPTH / 2; ++depth) {
        read_factors2(tile, depth == DEPTH / 2 - 1 ? 1 : h, (depth + 1) % (DEPTH / 2), seat,
                      &factors[(depth + 1) % 2]);
        accumulate(&factors[depth % 2], totals);
      }
    }
    stage = STAGE_SIZE - stage;
    stash(&loader, item, stages + stage);
    barrier(CLK_LOCAL_MEM_FENCE);
    read_factors(stages + stage, 0, seat, &factors[0]);
  }
#else
  for (index_t start = begin; start < end; start += DEPTH) {
    const bool more = start + DEPTH < end;
    UNROLL
    for (int depth = 0; depth < DEPTH - 1; ++depth) {
      read_factors(stages + stage, depth + 1, seat, &factors[(depth + 1) % 2]);
      accumulate(&factors[depth % 2], totals);
    }
    stage = STAGE_SIZE - stage;
    if ((PIPE == 0) | more) stash(&loader, item, stages + stage);
    if ((PIPE == 3) & more) fetch(&loader, g, &product, item, start + 2 * DEPTH, end);
    barrier(CLK_LOCAL_MEM_FENCE);
    read_factors(stages + stage, 0, seat, &factors[0]);
    if (PIPE == 0) fetch(&loader, g, &product, item, start + 2 * DEPTH, end);
    accumulate(&factors[1], totals);
  }
#endif

  index_t positions[ITEM_ROWS];
  UNROLL
  for (int i = 0; i < ITEM_ROWS; ++i) {
    positions[i] = row_position(g, &product, row + TILE_ROW(seat, i));
  }
  if (DIRECTION == WEIGHT_GRADIENT || output != OUTPUT_FINAL) {
    write_sums(totals, positions, seat, column, column_count(g), output == OUTPUT_ADDED_SUMS,
               sums + (sums_offset + split * result_count));
  }
#if DIRECTION != WEIGHT_GRADIENT
  const epilogue_t epilogue = EPILOGUE;
  const index_t channel = first_channel(g, &product);
  if (DIRECTION == FORWARD) barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL
  for (int j = 0; j < ITEM_COLUMNS; j += WIDTH) {
    const index_t at = column + TILE_COLUMN(seat, j);
    if (output != OUTPUT_FINAL || at >= column_count(g)) continue;
    realv values[ITEM_ROWS];
    UNROLL
    for (int i = 0; i < ITEM_ROWS; ++i) values[i] = vector_at(totals[i] + j);
    finish_vectors(&epilogue, positions, at, channel + at, values);
    UNROLL
    for (int i = 0; i < ITEM_ROWS; ++i) {
      if (positions[i] >= 0) storev(result, result_offset + positions[i] + at, values[i]);
    }
    if (DIRECTION == FORWARD && with_moments) {
      note_moments(values, positions, stages + seat.down * 2 * COLUMNS + TILE_COLUMN(seat, j));
    }
  }
#endif
#if DIRECTION == FORWARD
  barrier(CLK_LOCAL_MEM_FENCE);
  if (with_moments) {
    const index_t channels = g->groups.value * g->dense_channels;
    write_moments(stages, item, column_count(g) - column, channels,
                  moments + (moments_offset + row_tile * 2 * channels + channel + column));
  }
#endif
}
