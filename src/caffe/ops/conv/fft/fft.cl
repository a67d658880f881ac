// The FFT engine's steps around the transforms. steps.hpp describes the structures.
//! types: float double half bfloat16
//! variant: WIDTH=4 LANES=32 GROUP_HEIGHT=8 TILE_ROWS=8 TILE_COLUMNS=4

#include "ops/conv/epilogue.clh"

typedef struct {
  divisor_t tiles, phases, spacing, positions;
  int step, origin, pixels, used, skip;
} axis_t;

typedef struct {
  axis_t rows, columns;
  int channels, first_tile, tiles, plane_pitch, row_pitch;
} cut_t;

// One position of the planes of WIDTH neighbouring channels.
typedef struct {
  bool exists;      // False for the excess of a launch.
  index_t pixel;    // In the whole batch, or -1 for none.
  index_t channel;  // The first.
  index_t element;  // In the first channel's plane, counted from the start of all planes.
  index_t pitch;    // From one channel's plane to the next.
} place_t;

INLINE index_t pixel_along(axis_t axis, index_t tile, index_t position, index_t phase) {
  index_t pixel = (tile * axis.step + position) * axis.phases.value + phase + axis.origin;
  if (pixel < 0 || position >= axis.used) return -1;
  return peel(&pixel, axis.spacing) == 0 && pixel < axis.pixels ? pixel : -1;
}

// Neighbouring items take neighbouring elements of a plane. Channels come next, so that the caches
// see the whole of a pixel at about the same time.
INLINE place_t place_of_item(cut_t cut, divisor_t vectors) {
  index_t tile = get_global_id(0);
  const index_t column = peel(&tile, cut.columns.positions);
  const index_t channel = peel(&tile, vectors) * WIDTH;
  const index_t column_phase = peel(&tile, cut.columns.phases);
  const index_t row_phase = peel(&tile, cut.rows.phases);
  const index_t row = peel(&tile, cut.rows.positions);

  index_t image = cut.first_tile + tile;
  const index_t x = pixel_along(cut.columns, peel(&image, cut.columns.tiles), column, column_phase);
  const index_t y = pixel_along(cut.rows, peel(&image, cut.rows.tiles), row, row_phase);
  const index_t phases = cut.rows.phases.value * cut.columns.phases.value;
  const index_t plane = (tile * cut.channels + channel) * phases +
                        row_phase * cut.columns.phases.value + column_phase;
  const place_t place = {
      tile < cut.tiles,
      x < 0 || y < 0 ? -1 : (image * cut.rows.pixels + y) * cut.columns.pixels + x, channel,
      plane * cut.plane_pitch + row * cut.row_pitch + column, phases * cut.plane_pitch};
  return place;
}

kernel void fft_gather(cut_t cut, divisor_t vectors, global const store_t* image,
                       index_t image_offset, global real* planes, index_t planes_offset) {
  const place_t place = place_of_item(cut, vectors);
  if (!place.exists) return;
  split_t values;
  values.all = 0;
  if (place.pixel >= 0) {
    values.all = loadv(image, image_offset + place.pixel * cut.channels + place.channel);
  }
  UNROLL
  for (int i = 0; i < WIDTH; ++i) {
    planes[planes_offset + place.element + i * place.pitch] = LANE(values, i);
  }
}

kernel void fft_scatter(cut_t cut, divisor_t vectors, global const real* planes,
                        index_t planes_offset, real scale, global store_t* image,
                        index_t image_offset, index_t image_gap, EPILOGUE_PARAMETERS) {
  const place_t place = place_of_item(cut, vectors);
  if (!place.exists || place.pixel < 0) return;
  planes += planes_offset + cut.rows.skip * cut.row_pitch + cut.columns.skip;
  split_t sums;
  UNROLL
  for (int i = 0; i < WIDTH; ++i) LANE(sums, i) = planes[place.element + i * place.pitch];
  const epilogue_t epilogue = EPILOGUE;
  const index_t position = place.pixel * cut.channels + place.channel;
  storev(image, image_offset + position + place.pixel * image_gap,
         apply_epilogue(&epilogue, sums.all * scale, place.channel, position));
}

typedef PASTE(REAL_NAME, 2) complex_t;

typedef struct {
  int outer, inner, group;
} strides_t;

typedef struct {
  int rows, columns, depth, groups, points;
  strides_t a, b, c;
  int conjugate_b, add_to_c;
} product_t;

typedef struct {
  complex_t a[TILE_ROWS], b[TILE_COLUMNS];
} operands_t;

INLINE operands_t load_operands(global const complex_t* a, const index_t* in_a,
                                global const complex_t* b, const index_t* in_b) {
  operands_t operands;
  UNROLL
  for (int i = 0; i < TILE_ROWS; ++i) operands.a[i] = a[in_a[i]];
  UNROLL
  for (int j = 0; j < TILE_COLUMNS; ++j) operands.b[j] = b[in_b[j]];
  return operands;
}

// An item sums a tile of c at one point. The LANES of a work-group take neighbouring points, and
// its GROUP_HEIGHT rows of items take two rows of tiles, whose operands they share through the
// cache.
kernel GROUP_SIZE(LANES, GROUP_HEIGHT,
                  1) void fft_multiply(product_t product, divisor_t blocks_down,
                                       divisor_t blocks_across, divisor_t point_runs,
                                       global const real* a_reals, index_t a_offset,
                                       global const real* b_reals, index_t b_offset,
                                       global real* c_reals, index_t c_offset) {
  const index_t item_row = get_local_id(1), points = product.points;
  index_t group = get_group_id(0);
  const index_t column =
      (peel(&group, blocks_across) * (GROUP_HEIGHT / 2) + item_row / 2) * TILE_COLUMNS;
  const index_t row = (peel(&group, blocks_down) * 2 + item_row % 2) * TILE_ROWS;
  const index_t point = peel(&group, point_runs) * LANES + get_local_id(0);
  if (point >= points || row >= product.rows || column >= product.columns) return;

  // A tile that overhangs reads the last row or column again.
  index_t in_a[TILE_ROWS], in_b[TILE_COLUMNS];
  UNROLL
  for (int i = 0; i < TILE_ROWS; ++i) {
    in_a[i] = min(row + i, product.rows - 1) * product.a.outer * points;
  }
  UNROLL
  for (int j = 0; j < TILE_COLUMNS; ++j) {
    in_b[j] = min(column + j, product.columns - 1) * product.b.outer * points;
  }
  global const complex_t* a =
      (global const complex_t*)(a_reals + a_offset) + group * product.a.group * points + point;
  global const complex_t* b =
      (global const complex_t*)(b_reals + b_offset) + group * product.b.group * points + point;
  const real sign = product.conjugate_b ? -1 : 1;

  complex_t sums[TILE_ROWS][TILE_COLUMNS];
  UNROLL
  for (int i = 0; i < TILE_ROWS; ++i) {
    UNROLL
    for (int j = 0; j < TILE_COLUMNS; ++j) sums[i][j] = 0;
  }
  operands_t next = load_operands(a, in_a, b, in_b);
  for (index_t k = 1; k <= product.depth; ++k) {
    const operands_t now = next;
    if (k < product.depth) {
      a += product.a.inner * points;
      b += product.b.inner * points;
      next = load_operands(a, in_a, b, in_b);
    }
    UNROLL
    for (int j = 0; j < TILE_COLUMNS; ++j) {
      const complex_t right = (complex_t)(now.b[j].x, now.b[j].y * sign);
      UNROLL
      for (int i = 0; i < TILE_ROWS; ++i) {
        sums[i][j] = now.a[i].x * right + sums[i][j];
        sums[i][j] = now.a[i].y * (complex_t)(-right.y, right.x) + sums[i][j];
      }
    }
  }

  global complex_t* c =
      (global complex_t*)(c_reals + c_offset) + group * product.c.group * points + point;
  UNROLL
  for (int i = 0; i < TILE_ROWS; ++i) {
    UNROLL
    for (int j = 0; j < TILE_COLUMNS; ++j) {
      if (row + i >= product.rows || column + j >= product.columns) continue;
      const index_t at = ((row + i) * product.c.outer + (column + j) * product.c.inner) * points;
      c[at] = product.add_to_c ? c[at] + sums[i][j] : sums[i][j];
    }
  }
}
