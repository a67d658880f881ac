// Global average pooling: a work-group sums one tile of a sample's channels over all its pixels.
//! types: float double half bfloat16
//! variant: WIDTH=4 GROUP=64

#include "ops/map/channel_walk.clh"

kernel GROUP_SIZE(GROUP, 1, 1) void average_images(walk_t walk, global const store_t* x,
                                                   index_t x_offset, global store_t* y,
                                                   index_t y_offset) {
  local realv shares[GROUP];
  const place_t place = find_place(&walk);
  realv sum = 0;
  FOR_EACH_CHUNK(chunk, walk, place) {
    index_t at[DEPTH];
    find_positions(&walk, &place, chunk, at);
    packed_t values[DEPTH];
    load_chunk(x + x_offset, at, values);
    UNROLL
    for (int i = 0; i < DEPTH; ++i) sum += unpack(values[i]);
  }
  shares[get_local_id(0)] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);

  y += y_offset + place.plane * walk.columns + place.tile_start;
  for (index_t column = get_local_id(0); column < tile_columns(&walk, &place); column += GROUP) {
    store(y, column, sum_lines(&walk, shares, column) / walk.rows);
  }
}
