// The weight gradient of a depthwise convolution, as partials[part][channel][tap].
//! types: float double half bfloat16
//! variant: WIDTH=2 GROUP=64 FILTER_H=3 FILTER_W=3 STRIDE=2 DILATION=1 TILE_H=2 TILE_W=2 TRANSPOSED=0 SLIDES=0

#include "ops/conv/depthwise/tiled.clh"

// The group adds up this many taps at a time, which is what fits in local memory.
#define ROUND (TAPS < 9 ? TAPS : 9)
// The odd vector keeps the taps of a channel in different banks.
#define SHARES_PITCH (GROUP + 1)

#if SLIDES
#include "ops/conv/depthwise/sliding.clh"

INLINE void add_strip(strip_t* strip, global const store_t* x, global const store_t* dy,
                      realv* sums) {
  // Of the rows that x's next row feeds, the highest first. Those of other strips count as zeros.
  realv gradients[FILTER_H * TILE_W];
  UNROLL
  for (int i = 0; i < FILTER_H * TILE_W; ++i) gradients[i] = 0;
  packed_t ahead[TILE_W], inputs[PATCH_W];
  load_row(ahead, TILE_W, dy, &strip->tile);
  _Pragma("unroll 1") for (int row = 0; row < strip->rows + FILTER_H - 1; ++row) {
    UNROLL
    for (int i = 0; i < (FILTER_H - 1) * TILE_W; ++i) gradients[i] = gradients[i + TILE_W];
    UNROLL
    for (int i = 0; i < TILE_W; ++i) {
      gradients[(FILTER_H - 1) * TILE_W + i] =
          unpack(row < strip->rows ? in_columns(ahead[i], &strip->tile, i) : (packed_t)0);
    }
    move_down(&strip->tile);
    load_row(ahead, TILE_W, dy, &strip->tile);
    if (!take_row(strip, x, inputs)) continue;
    FOR_EACH_ROW_PRODUCT(sums[tap] += gradients[pixel] * unpack(inputs[from]))
  }
}
#endif

kernel GROUP_SIZE(GROUP, 1, 1) void depthwise_weight_tiles(
    walk_t walk, axis_t rows, axis_t columns, divisor_t tiles_down, divisor_t tiles_across,
    global const store_t* restrict x, index_t x_offset, global const store_t* restrict dy,
    index_t dy_offset, global real* partials, index_t partials_offset) {
  local realv shares[ROUND * SHARES_PITCH];
  const place_t place = find_place(&walk);
  x += x_offset;
  dy += dy_offset;

  realv sums[TAPS];
  UNROLL
  for (int tap = 0; tap < TAPS; ++tap) sums[tap] = 0;
  FOR_EACH_ROW(index, walk, place) {
#if SLIDES
    strip_t strip;
    begin_strip(&strip, &walk, &place, rows, columns, tiles_down, tiles_across, index, x);
    add_strip(&strip, x, dy, sums);
#else
    corner_t tile, patch;
    find_corners(&walk, &place, rows, columns, tiles_down, tiles_across, index, &tile, &patch);
    packed_t inputs[PATCH_PIXELS], gradients[TILE_PIXELS];
    LOAD_RECTANGLE(gradients, dy, tile, TILE_PIXELS, TILE_W)
    LOAD_RECTANGLE(inputs, x, patch, PATCH_PIXELS, PATCH_W)
    FOR_EACH_PRODUCT(sums[tap] += unpack(gradients[pixel]) * unpack(inputs[from]))
#endif
  }

  partials += partials_offset + (place.part * walk.columns + place.tile_start) * TAPS;
  UNROLL
  for (int first = 0; first < TAPS; first += ROUND) {
    const int taps = TAPS - first < ROUND ? TAPS - first : ROUND;
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL
    for (int j = 0; j < ROUND; ++j) {
      if (j < taps) shares[j * SHARES_PITCH + get_local_id(0)] = sums[first + j];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (index_t task = get_local_id(0); task < tile_columns(&walk, &place) * taps; task += GROUP) {
      const index_t channel = task / taps, j = task % taps;
      partials[channel * TAPS + first + j] = sum_lines(&walk, shares + j * SHARES_PITCH, channel);
    }
  }
}
