// Planar pooling's gradient, gathered: a work-item owns one vector of each pixel in a cell of the
// input, and visits the windows that reach it. With a fixed window a cell is 2x2 pixels, which
// share their loads; otherwise it is one pixel.
//! types: float double half bfloat16
//! variant: WIDTH=4 METHOD=0 WINDOW=3 STRIDE=2 RECORD_BYTES=1
//! variant: WIDTH=1 METHOD=2 WINDOW=0 STRIDE=0 RECORD_BYTES=4

#include "ops/pool/pool.clh"

#define CELL (WINDOW ? 2 : 1)

// A cell along one axis.
typedef struct {
  index_t first;    // Its first input, which may lie in the padding.
  index_t window;   // The last window that starts in or before it.
  index_t place;    // Where the cell starts in that window; negative if before it.
  index_t windows;  // How many windows, counting back from that one, may reach it.
} reach_t;

INLINE reach_t reach_of(axis_t axis, index_t cell) {
  reach_t reach;
  const index_t padded = (axis.pad / CELL + cell) * CELL;
  reach.first = padded - axis.pad;
  if (WINDOW) {
    reach.place = stride_of(axis) - CELL;
    reach.window = (padded - reach.place) / stride_of(axis);
    reach.windows = (WINDOW + CELL - 1) / stride_of(axis);
  } else {
    reach.window = padded;
    reach.place = peel(&reach.window, axis.stride);
    reach.windows = divide(axis.window - reach.place + axis.stride.value - 1, axis.stride);
  }
  return reach;
}

INLINE bool is_below(index_t index, index_t bound) { return (uint)index < (uint)bound; }

kernel void pool_backward(index_t count, divisor_t vectors, divisor_t cell_columns,
                          divisor_t cell_rows, axis_t rows, axis_t columns,
                          global const choice_t* record, index_t record_offset,
                          global const store_t* dy, index_t dy_offset, global store_t* dx,
                          index_t dx_offset, index_t add) {
  if (get_global_id(0) >= count) return;
  index_t sample = get_global_id(0);
  const index_t channels = vectors.value * WIDTH, channel = peel(&sample, vectors) * WIDTH;
  const reach_t across = reach_of(columns, peel(&sample, cell_columns));
  const reach_t down = reach_of(rows, peel(&sample, cell_rows));

  realv sums[CELL * CELL];
  UNROLL
  for (int pixel = 0; pixel < CELL * CELL; ++pixel) sums[pixel] = 0;
  UNROLL_IF_FIXED
  for (index_t i = 0; i < down.windows; ++i) {
    UNROLL_IF_FIXED
    for (index_t j = 0; j < across.windows; ++j) {
      const index_t row = down.window - i, column = across.window - j;
      const bool exists = is_below(row, rows.output) && is_below(column, columns.output);
      const index_t at =
          ((sample * rows.output + row) * columns.output + column) * channels + channel;
      realv gradient = unpack(exists ? load_packed(dy, dy_offset + at) : (packed_t)0);
      choices_t choices = {(choicev)0};
      if (RECORD_BYTES && exists) {
        choices.all = *(global const choicev*)(record + record_offset + at);
      }
      if (!RECORD_BYTES) gradient *= 1 / padded_size(rows, columns, row, column);
      UNROLL
      for (int pixel = 0; pixel < CELL * CELL; ++pixel) {
        const index_t place_down = down.place + i * stride_of(rows) + pixel / CELL;
        const index_t place_across = across.place + j * stride_of(columns) + pixel % CELL;
        if (!is_below(place_down, window_of(rows))) continue;
        if (!is_below(place_across, window_of(columns))) continue;
        const index_t place = place_down * window_of(columns) + place_across;
        sums[pixel] = add_where_chosen(sums[pixel], gradient, choices, place);
      }
    }
  }

  UNROLL
  for (int pixel = 0; pixel < CELL * CELL; ++pixel) {
    const index_t row = down.first + pixel / CELL, column = across.first + pixel % CELL;
    if (!is_below(row, rows.input) || !is_below(column, columns.input)) continue;
    const index_t at = ((sample * rows.input + row) * columns.input + column) * channels + channel;
    storev(dx, dx_offset + at, add ? sums[pixel] + loadv(dx, dx_offset + at) : sums[pixel]);
  }
}
