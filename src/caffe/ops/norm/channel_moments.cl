// The pass that measures each channel of a tensor.
//! types: float double half bfloat16
//! variant: WIDTH=4 GROUP=64

#include "ops/norm/channel_walk.clh"

// Sums of x - pivot and of its square. The pivot is the channel's first element: it lies near the
// mean, however far from zero that is, so the variance does not cancel.
kernel GROUP_SIZE(GROUP, 1, 1) void channel_moments(walk_t walk, global const store_t* x,
                                                    index_t x_offset, global real* pivots,
                                                    index_t pivots_offset, global real* partials,
                                                    index_t partials_offset) {
  local realv shares[2 * GROUP];
  const place_t place = find_place(&walk);
  x += x_offset;
  const realv pivot =
      place.idle ? (realv)0 : loadv(x, place.slab * walk.run.value * walk.columns + place.column);
  if (!place.idle && place.part == 0 && place.line == 0) {
    store_realv(pivots, pivots_offset + place.channel, pivot);
  }

  realv sums[2] = {0, 0};
  FOR_EACH_CHUNK(chunk, walk, place) {
    index_t at[DEPTH];
    find_positions(&walk, &place, chunk, at);
    packed_t values[DEPTH];
    load_chunk(x, at, values);
    UNROLL
    for (int i = 0; i < DEPTH; ++i) {
      const realv deviation = at[i] >= 0 ? unpack(values[i]) - pivot : (realv)0;
      sums[0] += deviation;
      sums[1] += deviation * deviation;
    }
  }
  store_partial_sums(&walk, &place, sums, 2, shares, partials + partials_offset);
}
