// Pooling, with a work-item for each vector of the output.
//! types: float double half bfloat16
//! variant: WIDTH=4 METHOD=0 WINDOW=3 STRIDE=2 RECORD_BYTES=1 MASKED=1
//! variant: WIDTH=1 METHOD=2 WINDOW=0 STRIDE=0 RECORD_BYTES=4 MASKED=0

#include "core/random.clh"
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

INLINE realv sum_window(const window_t* w, bool squared) {
  realv sum = 0;
  FOR_EACH_STEP(i, j, w) {
    const realv value = value_at(w, i, j);
    if (is_inside(w, i, j)) sum += squared ? value * value : value;
  }
  return sum;
}

INLINE realv choose_largest(const window_t* w, index_t* places) {
  lanes_t best = {(realv)-INFINITY};
  FOR_EACH_STEP(i, j, w) {
    const lanes_t value = {value_at(w, i, j)};
    UNROLL
    for (int l = 0; l < WIDTH; ++l) {
      const bool wins = value.lane[l] > best.lane[l] || value.lane[l] != value.lane[l];
      best.lane[l] = wins ? value.lane[l] : best.lane[l];
      places[l] = wins ? place_at(w, i, j) : places[l];
    }
  }
  return best.all;
}

// The first input at which the running sum reaches `fraction` of the whole, or else the last.
INLINE realv choose_at_random(const window_t* w, realv fraction, index_t* places) {
  const lanes_t threshold = {fraction * sum_window(w, false)};
  lanes_t sum = {(realv)0}, drawn = {(realv)0};
  uint reached = 0;
  FOR_EACH_STEP(i, j, w) {
    const lanes_t value = {value_at(w, i, j)};
    UNROLL
    for (int l = 0; l < WIDTH; ++l) {
      if (reached >> l & 1 || !is_inside(w, i, j)) continue;
      drawn.lane[l] = value.lane[l];
      places[l] = place_at(w, i, j);
      sum.lane[l] += value.lane[l];
      if (sum.lane[l] >= threshold.lane[l]) reached |= 1u << l;
    }
  }
  return drawn.all;
}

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

  index_t places[WIDTH];
  UNROLL
  for (int l = 0; l < WIDTH; ++l) places[l] = place_at(&window, 0, 0);
  realv result;
  if (misses_image) {
    result = 0;
  } else if (METHOD == POOL_MAX) {
    result = choose_largest(&window, places);
  } else if (METHOD == POOL_AVERAGE) {
    result = sum_window(&window, false) * (1 / padded_size(rows, columns, row, column));
  } else if (METHOD == POOL_STOCHASTIC) {
    lanes_t fraction;
    UNROLL
    for (int l = 0; l < WIDTH; ++l) {
      const index_t plane = sample * channels + channel + l;
      fraction.lane[l] = random_uniform(key, (plane * rows.output + row) * columns.output + column);
    }
    result = choose_at_random(&window, fraction.all, places);
  } else {
    result = sum_window(&window, true) / (sum_window(&window, false) + FLT_MIN);
  }
  storev(y, y_offset + position, result);

  choices_t choices;
  lanes_t in_plane;
  UNROLL
  for (int l = 0; l < WIDTH; ++l) {
    choices.lane[l] = places[l];
    const index_t input_row = window.rows.start + places[l] / window.width;
    const index_t input_column = window.columns.start + places[l] % window.width;
    in_plane.lane[l] = misses_image ? -1 : input_row * columns.input + input_column;
  }
  if (RECORD_BYTES) *(global choicev*)(record + record_offset + position) = choices.all;
  if (MASKED) store_realv(mask, mask_offset + position, in_plane.all);
}
