// The result of a depthwise convolution or, if TRANSPOSED or FLIPS, its data gradient. FLIPS
// reverses the filter.
//! types: float double half bfloat16
//! variant: WIDTH=2 GROUP=64 FILTER_H=3 FILTER_W=3 STRIDE=2 DILATION=1 TILE_H=2 TILE_W=2 TRANSPOSED=1 SLIDES=0 MOMENTS=1 HAS_AFFINE=1 HAS_RESIDUAL=1 HAS_ACTIVATION=1

#include "ops/conv/depthwise/image.clh"

#if SLIDES
#include "ops/conv/depthwise/sliding.clh"

// `values` has the sums of the rows that the source's next row feeds, the highest first.
INLINE void slide_down(strip_t* strip, global const store_t* source, const split_t* filter,
                       realv* values) {
  packed_t sources[PATCH_W];
  const bool exists = take_row(strip, source, sources);
  UNROLL
  for (int i = 0; i < FILTER_H * TILE_W; ++i) {
    values[i] = i + TILE_W < FILTER_H * TILE_W ? values[i + TILE_W] : (realv)0;
  }
  if (!exists) return;
  FOR_EACH_ROW_PRODUCT(values[pixel] +=
                       unpack(sources[from]) * filter[FLIPS ? TAPS - 1 - tap : tap].all)
}
#endif

kernel GROUP_SIZE(GROUP, 1, 1) void depthwise_tiles(
    walk_t walk, axis_t rows, axis_t columns, divisor_t tiles_down, divisor_t tiles_across,
    global const store_t* restrict source, index_t source_offset, global const store_t* restrict w,
    index_t w_offset, global store_t* result, index_t result_offset, global real* moments,
    index_t moments_offset, EPILOGUE_PARAMETERS) {
  local realv shares[MOMENTS ? 2 * GROUP : 1];
  const place_t place = find_place(&walk);
  epilogue_t epilogue = EPILOGUE;
  ending_t ending;
  begin_ending(&ending, &epilogue, place.channel);
  split_t filter[TAPS];
  load_filters(w + w_offset, place.channel, filter);
  source += source_offset;
  result += result_offset;

  FOR_EACH_ROW(index, walk, place) {
#if SLIDES
    strip_t strip;
    begin_strip(&strip, &walk, &place, rows, columns, tiles_down, tiles_across, index, source);
    realv values[FILTER_H * TILE_W];
    UNROLL
    for (int i = 0; i < FILTER_H * TILE_W; ++i) values[i] = 0;
    _Pragma("unroll 1") for (int row = 1 - FILTER_H; row < strip.rows; ++row) {
      packed_t residuals[TILE_W];
      if (HAS_RESIDUAL) load_row(residuals, TILE_W, epilogue.residual, &strip.tile);
      slide_down(&strip, source, filter, values);
      if (row < 0) continue;
      finish_tile(&ending, &epilogue, place.channel, &strip.tile, values, residuals, result);
      move_down(&strip.tile);
    }
#else
    corner_t tile, patch;
    find_corners(&walk, &place, rows, columns, tiles_down, tiles_across, index, &tile, &patch);
    packed_t sources[PATCH_PIXELS];
    LOAD_RECTANGLE(sources, source, patch, PATCH_PIXELS, PATCH_W)
    realv values[TILE_PIXELS];
    UNROLL
    for (int pixel = 0; pixel < TILE_PIXELS; ++pixel) values[pixel] = 0;
    FOR_EACH_PRODUCT(values[pixel] += unpack(sources[from]) * filter[tap].all)
    finish_tile(&ending, &epilogue, place.channel, &tile, values, 0, result);
#endif
  }
  if (MOMENTS) store_partial_sums(&walk, &place, ending.sums, 2, shares, moments + moments_offset);
}
