// Planar pooling, with a work-item for each vector of the output.
//! types: float double half bfloat16
//! variant: WIDTH=4 METHOD=0 WINDOW=3 STRIDE=2 RECORD_BYTES=1 MASKED=1
//! variant: WIDTH=1 METHOD=2 WINDOW=0 STRIDE=0 RECORD_BYTES=4 MASKED=0

#include "ops/pool/pool.clh"

// A window along one axis.
typedef struct {
  index_t start;  // May lie in the padding.
  index_t first;  // Of the inputs in the image, which number `size`.
  index_t size;
} span_t;

INLINE span_t span_of(axis_t axis, index_t output) {
  const index_t start = output * stride_of(axis) - axis.pad, first = max(start, 0);
  const span_t span = {start, first, min(start + window_of(axis), axis.input) - first};
  return span;
}

typedef struct {
  global const store_t* image;  // At the item's channel.
  index_t row_pitch;
  index_t column_pitch;
  index_t width;  // Of the whole window.
  span_t rows;
  span_t columns;
} window_t;

// Steps (i, j) through a window. A fixed window takes all its steps, so that no branch stands
// between its loads; those beyond a clipped window's end repeat its last row or column.
#define FOR_EACH_STEP(i, j, window)                                                     \
  UNROLL_IF_FIXED for (index_t i = 0; i < (WINDOW ? WINDOW : (window)->rows.size); ++i) \
      UNROLL_IF_FIXED for (index_t j = 0; j < (WINDOW ? WINDOW : (window)->columns.size); ++j)

INLINE index_t coordinate(span_t span, index_t step) {
  return span.first + min(step, span.size - 1);
}

INLINE bool is_inside(const window_t* w, index_t i, index_t j) {
  return i < w->rows.size && j < w->columns.size;
}

INLINE realv value_at(const window_t* w, index_t i, index_t j) {
  return loadv(w->image,
               coordinate(w->rows, i) * w->row_pitch + coordinate(w->columns, j) * w->column_pitch);
}

INLINE index_t place_at(const window_t* w, index_t i, index_t j) {
  return (coordinate(w->rows, i) - w->rows.start) * w->width + coordinate(w->columns, j) -
         w->columns.start;
}

#include "ops/pool/pool_methods.clh"

kernel void pool_forward(index_t count, divisor_t vectors, divisor_t output_columns,
                         divisor_t output_rows, axis_t rows, axis_t columns,
                         global const store_t* x, index_t x_offset, global store_t* y,
                         index_t y_offset, global choice_t* record, index_t record_offset,
                         global real* mask, index_t mask_offset, random_key_t key) {
  if (get_global_id(0) >= count) return;
  const index_t position = get_global_id(0) * WIDTH, channels = vectors.value * WIDTH;
  index_t sample = get_global_id(0);
  const index_t channel = peel(&sample, vectors) * WIDTH;
  const index_t column = peel(&sample, output_columns), row = peel(&sample, output_rows);
  const window_t window = {x + x_offset + sample * rows.input * columns.input * channels + channel,
                           columns.input * channels,
                           channels,
                           window_of(columns),
                           span_of(rows, row),
                           span_of(columns, column)};
  const bool misses_image = !is_inside(&window, 0, 0);
  const index_t outputs = rows.output * columns.output;
  const draws_t draws = {
      key, (sample * channels + channel) * outputs + row * columns.output + column, outputs};

  index_t places[WIDTH];
  storev(y, y_offset + position,
         pool_window(&window, padded_size(rows, columns, row, column), draws, places));

  choices_t choices;
  split_t in_plane;
  UNROLL
  for (int l = 0; l < WIDTH; ++l) {
    LANE(choices, l) = places[l];
    const index_t input_row = window.rows.start + places[l] / window.width;
    const index_t input_column = window.columns.start + places[l] % window.width;
    LANE(in_plane, l) = misses_image ? -1 : input_row * columns.input + input_column;
  }
  if (RECORD_BYTES) *(global choicev*)(record + record_offset + position) = choices.all;
  if (MASKED) store_realv(mask, mask_offset + position, in_plane.all);
}
