// The implicit GEMM for GPUs. A work-group makes ROWS x COLUMNS of one product, DEPTH terms at a
// time. While it multiplies one stage of local memory, the next tiles wait in registers.
//! types: float double half bfloat16
// clang-format off
//! variant: DIRECTION=0 AXES=0 PHASED=0 GATHERED_RUN=4 DENSE_RUN=4 WIDTH=4 ROWS=32 COLUMNS=32 DEPTH=8 ITEM_ROWS=4 ITEM_COLUMNS=4
//! variant: DIRECTION=1 AXES=2 PHASED=1 GATHERED_RUN=4 DENSE_RUN=1 WIDTH=1 ROWS=32 COLUMNS=32 DEPTH=8 ITEM_ROWS=4 ITEM_COLUMNS=4
//! variant: DIRECTION=2 AXES=2 PHASED=0 GATHERED_RUN=1 DENSE_RUN=4 WIDTH=1 ROWS=32 COLUMNS=32 DEPTH=8 ITEM_ROWS=4 ITEM_COLUMNS=4
// clang-format on

#include "ops/conv/implicit_gemm/tile_loader.clh"
#include "ops/conv/implicit_gemm/tile_writer.clh"

#define LOCAL_SIZE (2 * STAGE_SIZE > MOMENTS_SIZE ? 2 * STAGE_SIZE : MOMENTS_SIZE)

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

INLINE void read_factors(local const real* stage, int depth, seat_t seat, factors_t* factors) {
  local const real* gathered = stage + LINE(GATHERED, depth);
  local const real* dense = stage + DENSE_TILE + LINE(DENSE, depth);
  local const real* rows = (DIRECTION == WEIGHT_GRADIENT ? dense : gathered) + seat.down * 4;
  local const real* columns = (DIRECTION == WEIGHT_GRADIENT ? gathered : dense) + seat.across * 4;
  UNROLL
  for (int i = 0; i < ITEM_ROWS; i += 4) read_four(rows + i * ITEMS_DOWN, factors->rows + i);
  UNROLL
  for (int j = 0; j < ITEM_COLUMNS; j += 4) {
    read_four(columns + j * ITEMS_ACROSS, factors->columns + j);
  }
}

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

// Sums the depths [begin, end).
INLINE void multiply_tiles(loader_t* loader, const geometry_t* g, const product_t* product,
                           uint item, index_t begin, index_t end, local real* stages,
                           totals_t totals) {
  const seat_t seat = seat_of(item);
  fetch(loader, g, product, item, begin, end);
  stash(loader, item, stages);
  fetch(loader, g, product, item, begin + DEPTH, end);
  barrier(CLK_LOCAL_MEM_FENCE);

  UNROLL
  for (int i = 0; i < ITEM_ROWS; ++i) {
    UNROLL
    for (int j = 0; j < ITEM_COLUMNS; ++j) totals[i][j] = 0;
  }
  // Factors are read one depth ahead. So the last depth of a tile is multiplied after the barrier,
  // while the first of the next is on its way.
  factors_t factors[2];
  read_factors(stages, 0, seat, &factors[0]);
  uint stage = 0;
  for (index_t start = begin; start < end; start += DEPTH) {
    UNROLL
    for (int depth = 0; depth < DEPTH - 1; ++depth) {
      read_factors(stages + stage, depth + 1, seat, &factors[(depth + 1) % 2]);
      accumulate(&factors[depth % 2], totals);
    }
    stage = STAGE_SIZE - stage;
    // The fetch follows the stash and serves the next turn. At the top of the loop, NVIDIA's
    // compiler moves it down to the stash to save registers, and the loop then waits for memory.
    if (start + DEPTH < end) {
      stash(loader, item, stages + stage);
      fetch(loader, g, product, item, start + 2 * DEPTH, end);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    read_factors(stages + stage, 0, seat, &factors[0]);
    accumulate(&factors[1], totals);
  }
}

// Work-groups go by column, row, group, phase and split: neighbours gather from the same pixels,
// and the shallow phases fill in behind the deep ones.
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

  const index_t row_tile = peel(&split, row_tiles), row = row_tile * ROWS;
  const index_t group = peel(&split, g->groups);
  const index_t phase = PHASED ? peel(&split, g->phases) : 0;
  const product_t product = product_at(g, group, phase);
  const index_t begin = split * split_depth;
  const index_t end = min(begin + split_depth, depth_extent(g, &product));

  loader_t loader;
  loader.image = image + image_offset;
  loader.dense = dense + dense_offset;
  aim_loader(&loader, g, &product, item, DIRECTION == WEIGHT_GRADIENT ? column : row,
             DIRECTION == WEIGHT_GRADIENT ? row : column);
  totals_t totals;
  multiply_tiles(&loader, g, &product, item, begin, end, stages, totals);

  index_t positions[ITEM_ROWS];
  UNROLL
  for (int i = 0; i < ITEM_ROWS; ++i) {
    positions[i] = row_position(g, &product, row + TILE_ROW(seat, i));
  }
  const index_t channel = first_channel(g, &product);
  if (DIRECTION == FORWARD) barrier(CLK_LOCAL_MEM_FENCE);
  if (DIRECTION == WEIGHT_GRADIENT || output != OUTPUT_FINAL) {
    write_sums(totals, positions, seat, column, column_count(g), output == OUTPUT_ADDED_SUMS,
               sums + (sums_offset + split * result_count));
  } else {
    const epilogue_t epilogue = EPILOGUE;
    write_results(totals, positions, seat, column, column_count(g), channel, &epilogue,
                  result + result_offset, result_channels, result_gap,
                  DIRECTION == FORWARD && with_moments, stages);
  }
#if DIRECTION == FORWARD
  barrier(CLK_LOCAL_MEM_FENCE);
  if (with_moments) {
    const index_t channels = result_channels.value;
    write_moments(stages, item, column_count(g) - column, channels,
                  moments + (moments_offset + row_tile * 2 * channels + channel + column));
  }
#endif
}
