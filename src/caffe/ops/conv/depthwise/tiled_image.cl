// The result of a depthwise convolution or, if TRANSPOSED, its data gradient. With MOMENTS, also
// the sums of the results and of their squares. The HAS_ macros say which parts the epilogue has,
// since a branch for each pixel would keep the compiler from mixing their work.
//! types: float double half bfloat16
//! variant: WIDTH=2 GROUP=64 FILTER_H=3 FILTER_W=3 STRIDE=2 DILATION=1 TILE_H=2 TILE_W=2 TRANSPOSED=1 MOMENTS=1 HAS_AFFINE=1 HAS_RESIDUAL=1 HAS_ACTIVATION=1

#include "ops/conv/depthwise/tiled.clh"
#include "ops/conv/epilogue.clh"

// The filters of WIDTH channels lie one after another; the kernel wants a vector for each tap.
INLINE void load_filters(global const store_t* w, index_t channel, lanes_t* filter) {
  UNROLL
  for (int piece = 0; piece < TAPS; ++piece) {
    const lanes_t weights = {loadv(w, channel * TAPS + piece * WIDTH)};
    UNROLL
    for (int l = 0; l < WIDTH; ++l) {
      const int weight = piece * WIDTH + l;
      filter[weight % TAPS].lane[weight / TAPS] = weights.lane[l];
    }
  }
}

kernel GROUP_SIZE(GROUP, 1, 1) void depthwise_tiles(
    walk_t walk, axis_t rows, axis_t columns, divisor_t tiles_down, divisor_t tiles_across,
    global const store_t* restrict source, index_t source_offset, global const store_t* restrict w,
    index_t w_offset, global store_t* result, index_t result_offset, global real* moments,
    index_t moments_offset, EPILOGUE_PARAMETERS) {
  local realv shares[MOMENTS ? 2 * GROUP : 1];
  const place_t place = find_place(&walk);
  epilogue_t epilogue = EPILOGUE;
  epilogue.parts = (epilogue.parts & (EPILOGUE_SCALE | EPILOGUE_SHIFT)) |
                   HAS_RESIDUAL * EPILOGUE_RESIDUAL | HAS_ACTIVATION * EPILOGUE_ACTIVATION;
  const realv scale = epilogue_scale_at(&epilogue, place.channel);
  const realv shift = epilogue_shift_at(&epilogue, place.channel);
  lanes_t filter[TAPS];
  load_filters(w + w_offset, place.channel, filter);
  source += source_offset;
  result += result_offset;

  realv sums[2];
  sums[0] = sums[1] = 0;
  FOR_EACH_ROW(index, walk, place) {
    corner_t tile, patch;
    find_corners(&walk, &place, rows, columns, tiles_down, tiles_across, index, &tile, &patch);
    packed_t sources[PATCH_PIXELS];
    LOAD_RECTANGLE(sources, source, patch, PATCH_PIXELS, PATCH_W)
    realv values[TILE_PIXELS];
    UNROLL
    for (int pixel = 0; pixel < TILE_PIXELS; ++pixel) values[pixel] = 0;
    FOR_EACH_PRODUCT(values[pixel] += unpack(sources[from]) * filter[tap].all)
    UNROLL
    for (int pixel = 0; pixel < TILE_PIXELS; ++pixel) {
      realv value = values[pixel];
      const bool exists = has_pixel(&tile, pixel / TILE_W, pixel % TILE_W);
      const index_t position = position_of(&tile, pixel / TILE_W, pixel % TILE_W);
      if (HAS_AFFINE) value = value * scale + shift;
      if (HAS_RESIDUAL && exists) value += epilogue_residual_at(&epilogue, position);
      value = epilogue_activate(&epilogue, value, place.channel);
      if (exists) storev(result, position, value);
      value = exists ? value : (realv)0;
      sums[0] += value;
      sums[1] += value * value;
    }
  }
  if (MOMENTS) store_partial_sums(&walk, &place, sums, 2, shares, moments + moments_offset);
}
