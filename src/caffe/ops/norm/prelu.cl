// A rectifier with a slope for each channel.
//! types: float double half bfloat16
//! variant: WIDTH=4 GROUP=64

#include "ops/norm/channel_walk.clh"

kernel GROUP_SIZE(GROUP, 1, 1) void prelu_forward(walk_t walk, global const store_t* x,
                                                  index_t x_offset, global const real* slopes,
                                                  index_t slopes_offset, global store_t* y,
                                                  index_t y_offset) {
  const place_t place = find_place(&walk);
  const realv slope = load_realv(slopes, slopes_offset + place.channel);
  FOR_EACH_CHUNK(chunk, walk, place) {
    index_t at[DEPTH];
    find_positions(&walk, &place, from_far_end(&walk, chunk), at);
    packed_t xs[DEPTH];
    load_chunk(x + x_offset, at, xs);
    UNROLL
    for (int i = 0; i < DEPTH; ++i) {
      const realv value = unpack(xs[i]);
      if (at[i] >= 0) storev(y + y_offset, at[i], value > (realv)0 ? value : value * slope);
    }
  }
}

// Writes dx, if there is one, and partial sums of the slopes' gradient.
kernel GROUP_SIZE(GROUP, 1, 1) void prelu_backward(walk_t walk, global const store_t* x,
                                                   index_t x_offset, global const real* slopes,
                                                   index_t slopes_offset, global const store_t* dy,
                                                   index_t dy_offset, global store_t* dx,
                                                   index_t dx_offset, global real* partials,
                                                   index_t partials_offset) {
  local realv shares[GROUP];
  const place_t place = find_place(&walk);
  const realv slope = load_realv(slopes, slopes_offset + place.channel);
  realv sum = 0;
  FOR_EACH_CHUNK(chunk, walk, place) {
    index_t at[DEPTH];
    find_positions(&walk, &place, chunk, at);
    packed_t xs[DEPTH], dys[DEPTH];
    load_chunk(x + x_offset, at, xs);
    load_chunk(dy + dy_offset, at, dys);
    UNROLL
    for (int i = 0; i < DEPTH; ++i) {
      const realv value = unpack(xs[i]), g = unpack(dys[i]);
      sum += value > (realv)0 ? (realv)0 : g * value;
      if (dx && at[i] >= 0) storev(dx + dx_offset, at[i], value > (realv)0 ? g : g * slope);
    }
  }
  store_partial_sums(&walk, &place, &sum, 1, shares, partials + partials_offset);
}
