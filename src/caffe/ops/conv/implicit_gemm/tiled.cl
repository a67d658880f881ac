// The implicit GEMM for GPUs. A work-group makes ROWS x COLUMNS of one product.
//! types: float double half bfloat16
// clang-format off
//! variant: DIRECTION=0 AXES=0 PHASED=0 GATHERED_RUN=4 DENSE_RUN=4 WIDTH=4 ROWS=32 COLUMNS=32 DEPTH=8 ITEM_ROWS=4 ITEM_COLUMNS=4
//! variant: DIRECTION=1 AXES=2 PHASED=1 GATHERED_RUN=4 DENSE_RUN=1 WIDTH=1 ROWS=32 COLUMNS=32 DEPTH=8 ITEM_ROWS=4 ITEM_COLUMNS=4
//! variant: DIRECTION=2 AXES=2 PHASED=0 GATHERED_RUN=1 DENSE_RUN=4 WIDTH=1 ROWS=32 COLUMNS=32 DEPTH=8 ITEM_ROWS=4 ITEM_COLUMNS=4
//! variant: DIRECTION=1 AXES=2 PHASED=1 GATHERED_RUN=4 DENSE_RUN=1 WIDTH=1 ROWS=32 COLUMNS=32 DEPTH=4 ITEM_ROWS=4 ITEM_COLUMNS=4 UNSTAGED=1
// clang-format on

#include "ops/conv/implicit_gemm/tile_writer.clh"
#if UNSTAGED
#include "ops/conv/implicit_gemm/unstaged_loop.clh"
#else
#include "ops/conv/implicit_gemm/staged_loop.clh"
#endif
#if PACKS_HALVES
#include "ops/conv/implicit_gemm/packed_loop.clh"
#endif

#define LOCAL_SIZE (LOOP_LOCAL_SIZE > MOMENTS_SIZE ? LOOP_LOCAL_SIZE : MOMENTS_SIZE)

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
  const item_place_t item_place = place_of_item(item);

  index_t split = get_group_id(0);
  const index_t column = peel(&split, column_tiles) * COLUMNS;

  const index_t row_tile = peel(&split, row_tiles), row = row_tile * ROWS;
  const index_t group = peel(&split, g->groups);
  const index_t phase = PHASED ? peel(&split, g->phases) : 0;
  const product_t product = product_at(g, group, phase);
  const index_t begin = split * split_depth;
  const index_t end = min(begin + split_depth, depth_extent(g, &product));

#if UNSTAGED
  totals_t totals;
#if PACKS_HALVES
  const operands_t operands = {image, dense, image_offset + gathered_start(g, &product),
                               dense_offset + dense_start(g, &product)};
  if (!multiply_packed(g, &product, &operands, item_place, row, column, begin, end, totals))
#endif
    multiply_unstaged(g, &product, image + image_offset, dense + dense_offset, item_place, row,
                      column, begin, end, totals);
#else
  loader_t loader;
  loader.image = image + image_offset;
  loader.dense = dense + dense_offset;
  aim_loader(&loader, g, &product, item, DIRECTION == WEIGHT_GRADIENT ? column : row,
             DIRECTION == WEIGHT_GRADIENT ? row : column);
  totals_t totals;
  multiply_tiles(&loader, g, &product, item, begin, end, stages, totals);
#endif

  index_t positions[ITEM_ROWS];
  UNROLL
  for (int i = 0; i < ITEM_ROWS; ++i) {
    positions[i] = row_position(g, &product, row + TILE_ROW(item_place, i));
  }
  const index_t channel = first_channel(g, &product);
  if (DIRECTION == FORWARD) barrier(CLK_LOCAL_MEM_FENCE);
  if (DIRECTION == WEIGHT_GRADIENT || output != OUTPUT_FINAL) {
    write_sums(totals, positions, item_place, column, column_count(g), output == OUTPUT_ADDED_SUMS,
               sums + (sums_offset + split * result_count));
  } else {
    const epilogue_t epilogue = EPILOGUE;
    write_results(totals, positions, item_place, column, column_count(g), channel, &epilogue,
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
