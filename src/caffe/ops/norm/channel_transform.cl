// The pass that normalises, scales, adds a residual and rectifies.
//! types: float double half bfloat16
//! variant: WIDTH=4 GROUP=64 GAPPED=1 CENTRED=1 FINISHES=1 RESIDUAL=1 GATED=1

#include "ops/conv/epilogue.clh"
#include "ops/norm/channel_finish.clh"

// Bit i tells whether lane i went through the rectifier unchanged.
INLINE uchar gate_bits(realv rectified, real ceiling) {
  const lanes_t y = {rectified};
  uint bits = 0;
  UNROLL
  for (int i = 0; i < WIDTH; ++i) bits |= y.lane[i] > 0 && y.lane[i] < ceiling ? 1u << i : 0u;
  return bits;
}

// y = epilogue(x - mean). The gate has a byte for each vector. If it FINISHES, the pass first works
// out the scale and the mean.
kernel GROUP_SIZE(GROUP, 1, 1) void channel_transform(walk_t walk, global const store_t* x,
                                                      index_t x_offset, global const real* means,
                                                      index_t means_offset, global store_t* y,
                                                      index_t y_offset, index_t y_gap,
                                                      global uchar* gate, index_t gate_offset,
                                                      EPILOGUE_PARAMETERS, STATISTICS_PARAMETERS) {
  local pair_t pairs[FINISHES ? GROUP : 1];
  const place_t place = find_place(&walk);
  const epilogue_t epilogue = EPILOGUE;
  const realv shift = epilogue_shift_at(&epilogue, place.channel);
  realv scale, mean;
  if (FINISHES) {
    const strip_t strip = strip_of_tile(&walk, &place);
    const pair_t own = finish_statistics(&strip, pairs, STATISTICS_ARGUMENTS);
    spread_pairs(&strip, own, place.column - place.tile_start, pairs, &scale, &mean);
  } else {
    scale = epilogue_scale_at(&epilogue, place.channel);
    mean = CENTRED ? load_realv(means, means_offset + place.channel) : (realv)0;
  }

  FOR_EACH_CHUNK(chunk, walk, place) {
    index_t at[DEPTH], y_at[DEPTH];
    find_positions(&walk, &place, from_far_end(&walk, chunk), at);
    find_gapped_positions(&walk, &place, from_far_end(&walk, chunk), GAPPED ? y_gap : 0, y_at);
    packed_t values[DEPTH], residuals[DEPTH];
    load_chunk(x + x_offset, at, values);
    if (RESIDUAL) load_chunk(epilogue.residual, at, residuals);
    UNROLL
    for (int i = 0; i < DEPTH; ++i) {
      realv value = fma(unpack(values[i]) - mean, scale, shift);
      if (RESIDUAL) value += unpack(residuals[i]);
      value = epilogue_rectify(&epilogue, value);
      if (at[i] < 0) continue;
      storev(y + y_offset, y_at[i], value);
      if (GATED) gate[gate_offset + (uint)at[i] / WIDTH] = gate_bits(value, epilogue.ceiling);
    }
  }
}
