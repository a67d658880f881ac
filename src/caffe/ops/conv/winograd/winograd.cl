// The kernels around Winograd's matrix products. Each work-item transforms one patch of WIDTH
// channels. Transformed images are [tile][point][channel], and filters [point][filter][channel].
//! types: float double half bfloat16
//! variant: FILTER=3 WIDTH=2 LANES=32 GROUP_HEIGHT=2
//! variant: FILTER=5 WIDTH=1 LANES=32 GROUP_HEIGHT=2

#include "ops/conv/epilogue.clh"
#include "ops/conv/winograd/transforms.clh"

// The host's WinogradTiling: how an image is covered by tiles, and which of them a launch takes.
typedef struct {
  divisor_t across, down;
  int height, width, channels;
  int top, left;  // Of the first tile.
  int first, count;
} tiling_t;

typedef struct {
  int y, x;
  index_t pixel, channel;
} corner_t;

// Where a tile's channel starts in the image.
INLINE corner_t corner_of(const tiling_t* t, index_t tile, index_t channel) {
  index_t image = t->first + tile;
  corner_t corner;
  corner.x = peel(&image, t->across) * TILE + t->left;
  corner.y = peel(&image, t->down) * TILE + t->top;
  corner.pixel = (image * t->height + corner.y) * t->width + corner.x;
  corner.channel = channel;
  return corner;
}

INLINE bool is_in_image(const tiling_t* t, corner_t corner, int row, int column) {
  return ((uint)(corner.y + row) < (uint)t->height) & ((uint)(corner.x + column) < (uint)t->width);
}

INLINE index_t position_in_image(const tiling_t* t, corner_t corner, int row, int column,
                                 index_t gap) {
  const index_t pitch = t->channels + gap;
  return corner.pixel * pitch + corner.channel + (row * t->width + column) * pitch;
}

INLINE void read_pixels(const tiling_t* t, corner_t corner, int side, global const store_t* image,
                        patch_t patch) {
  EACH_POINT(row, column) {
    packed_t pixel = 0;
    if (row < side && column < side && is_in_image(t, corner, row, column)) {
      pixel = load_packed(image, position_in_image(t, corner, row, column, 0));
    }
    patch[POINT(row, column)] = unpack(pixel);
  }
}

INLINE void read_points(global const real* points, index_t pitch, patch_t patch) {
  EACH_POINT(i, j) patch[POINT(i, j)] = load_realv(points, POINT(i, j) * pitch);
}

INLINE void write_points(const patch_t patch, index_t pitch, global real* points) {
  EACH_POINT(i, j) store_realv(points, POINT(i, j) * pitch, patch[POINT(i, j)]);
}

// Transforms the patches that a filter slides over, or else the tiles of a gradient.
INLINE void transform_image(const tiling_t* t, divisor_t vectors, bool is_input,
                            global const store_t* image, global real* points) {
  index_t tile = get_global_id(0);
  const index_t channel = peel(&tile, vectors) * WIDTH;
  if (tile >= t->count) return;
  patch_t patch;
  read_pixels(t, corner_of(t, tile, channel), is_input ? POINTS : TILE, image, patch);
  if (is_input) {
    interpolate_patch(patch);
  } else {
    evaluate_patch(patch, TILE);
  }
  write_points(patch, t->channels, points + (tile * POINTS * POINTS * t->channels + channel));
}

kernel GROUP_SIZE(LANES* GROUP_HEIGHT, 1,
                  1) void winograd_input(tiling_t tiling, divisor_t vectors,
                                         global const store_t* restrict image, index_t image_offset,
                                         global real* restrict points, index_t points_offset) {
  transform_image(&tiling, vectors, true, image + image_offset, points + points_offset);
}

kernel GROUP_SIZE(LANES* GROUP_HEIGHT, 1,
                  1) void winograd_gradient(tiling_t tiling, divisor_t vectors,
                                            global const store_t* restrict image,
                                            index_t image_offset, global real* restrict points,
                                            index_t points_offset) {
  transform_image(&tiling, vectors, false, image + image_offset, points + points_offset);
}

// Applies the epilogue to a restored tile and stores it. Adds to `sum` and `squares`.
INLINE void finish_tile(const tiling_t* t, corner_t corner, const epilogue_t* epilogue,
                        const patch_t patch, global store_t* image, index_t gap, realv* sum,
                        realv* squares) {
  patch_t residual;
  read_pixels(t, corner, epilogue->parts & EPILOGUE_RESIDUAL ? TILE : 0, epilogue->residual,
              residual);
  const realv scale = epilogue_scale_at(epilogue, corner.channel);
  const realv shift = epilogue_shift_at(epilogue, corner.channel);
  EACH(i, TILE * TILE) {
    const int row = i / TILE, column = i % TILE, at = row * POINTS + column;
    if (!is_in_image(t, corner, row, column)) continue;
    const realv value =
        epilogue_activate(epilogue, patch[at] * scale + shift + residual[at], corner.channel);
    storev(image, position_in_image(t, corner, row, column, gap), value);
    *sum += value;
    *squares += value * value;
  }
}

// A work-group is LANES vectors of GROUP_HEIGHT tiles, and makes one part of the moments.
kernel GROUP_SIZE(LANES* GROUP_HEIGHT, 1, 1) void winograd_output(
    tiling_t tiling, divisor_t lane_groups, global const real* restrict points,
    index_t points_offset, global store_t* image, index_t image_offset, index_t image_gap,
    EPILOGUE_PARAMETERS, global real* moments, index_t moments_offset, int with_moments) {
  local realv shares[2][GROUP_HEIGHT][LANES];
  const uint lane = get_local_id(0) % LANES, item_row = get_local_id(0) / LANES;
  index_t part = get_group_id(0);
  const index_t channel = (peel(&part, lane_groups) * LANES + lane) * WIDTH;
  const index_t tile = part * GROUP_HEIGHT + item_row;
  realv sum = 0, squares = 0;
  if (tile < tiling.count && channel < tiling.channels) {
    const epilogue_t epilogue = EPILOGUE;
    patch_t patch;
    read_points(points + (points_offset + tile * POINTS * POINTS * tiling.channels + channel),
                tiling.channels, patch);
    restore_patch(patch, TILE);
    finish_tile(&tiling, corner_of(&tiling, tile, channel), &epilogue, patch, image + image_offset,
                image_gap, &sum, &squares);
  }
  shares[0][item_row][lane] = sum;
  shares[1][item_row][lane] = squares;
  barrier(CLK_LOCAL_MEM_FENCE);
  if (!with_moments || item_row >= 2 || channel >= tiling.channels) return;
  realv total = 0;
  EACH(other, GROUP_HEIGHT) total += shares[item_row][other][lane];
  store_realv(moments, moments_offset + (part * 2 + item_row) * tiling.channels + channel, total);
}

// `count` is filters * channels. With `flip` the taps are reversed, as a data gradient needs.
kernel GROUP_SIZE(LANES* GROUP_HEIGHT, 1,
                  1) void winograd_filter(index_t count, divisor_t channels, int flip,
                                          global const store_t* restrict w, index_t w_offset,
                                          global real* restrict points, index_t points_offset) {
  const index_t position = get_global_id(0) * WIDTH;
  if (position >= count) return;
  index_t filter = position;
  const index_t channel = peel(&filter, channels);
  w += w_offset + filter * FILTER * FILTER * channels.value + channel;
  patch_t patch;
  EACH(tap, FILTER * FILTER) {
    patch[tap / FILTER * POINTS + tap % FILTER] =
        loadv(w, (flip ? FILTER * FILTER - 1 - tap : tap) * channels.value);
  }
  evaluate_patch(patch, FILTER);
  weigh_patch(patch);
  write_points(patch, count, points + (points_offset + position));
}

kernel GROUP_SIZE(LANES* GROUP_HEIGHT, 1,
                  1) void winograd_filter_gradient(index_t count, divisor_t channels, int add,
                                                   global const real* restrict points,
                                                   index_t points_offset, global real* restrict dw,
                                                   index_t dw_offset) {
  const index_t position = get_global_id(0) * WIDTH;
  if (position >= count) return;
  index_t filter = position;
  const index_t channel = peel(&filter, channels);
  dw += dw_offset + filter * FILTER * FILTER * channels.value + channel;
  patch_t patch;
  read_points(points + (points_offset + position), count, patch);
  weigh_patch(patch);
  restore_patch(patch, FILTER);
  realv sums[FILTER * FILTER];
  EACH(tap, FILTER * FILTER) sums[tap] = add ? load_realv(dw, tap * channels.value) : (realv)0;
  EACH(tap, FILTER * FILTER) {
    store_realv(dw, tap * channels.value, sums[tap] + patch[tap / FILTER * POINTS + tap % FILTER]);
  }
}
