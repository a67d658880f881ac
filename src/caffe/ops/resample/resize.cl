// Resizing and its gradient. A work-item owns one vector of a pixel of the result.
//! types: float double half bfloat16
//! variant: WIDTH=4 BILINEAR=1

// Places along an axis count from input `first`, in steps of 1 / denominator of a pixel.
typedef struct {
  divisor_t input, output, numerator, denominator;
  index_t first;
  index_t moves;  // If not, the numerator is 0, which no divisor_t can be.
} axis_t;

INLINE index_t place_of(axis_t axis, index_t output) {
  return axis.moves ? output * axis.numerator.value : 0;
}

// The vector that an item owns, in a result of these extents.
typedef struct {
  index_t sample, row, column, channel;
} site_t;

INLINE site_t own_site(divisor_t rows, divisor_t columns, divisor_t vectors) {
  site_t own;
  own.sample = get_global_id(0);
  own.channel = peel(&own.sample, vectors) * WIDTH;
  own.column = peel(&own.sample, columns);
  own.row = peel(&own.sample, rows);
  return own;
}

// The inputs around an output; one and the same if it lies on it.
typedef struct {
  index_t before, after;
  real fraction;
} neighbours_t;

INLINE neighbours_t neighbours_of(axis_t axis, index_t output) {
  index_t before = place_of(axis, output);
  const index_t beyond = peel(&before, axis.denominator);
  const neighbours_t found = {axis.first + before, axis.first + before + (beyond > 0),
                              (real)beyond / axis.denominator.value};
  return found;
}

INLINE realv blend(realv before, realv after, real fraction) {
  return fraction > 0 ? (1 - fraction) * before + fraction * after : before;
}

INLINE realv along_row(global const store_t* row, neighbours_t across, index_t channels) {
  const realv before = loadv(row, across.before * channels);
  return BILINEAR ? blend(before, loadv(row, across.after * channels), across.fraction) : before;
}

kernel void resize_forward(index_t count, divisor_t vectors, axis_t rows, axis_t columns,
                           global const store_t* x, index_t x_offset, global store_t* y,
                           index_t y_offset) {
  if (get_global_id(0) >= count) return;
  const site_t own = own_site(rows.output, columns.output, vectors);
  const neighbours_t across = neighbours_of(columns, own.column),
                     down = neighbours_of(rows, own.row);
  const index_t channels = vectors.value * WIDTH, pitch = columns.input.value * channels;
  x += x_offset + own.sample * rows.input.value * pitch + own.channel;
  realv result = along_row(x + down.before * pitch, across, channels);
  if (BILINEAR) {
    result = blend(result, along_row(x + down.after * pitch, across, channels), down.fraction);
  }
  storev(y, y_offset + get_global_id(0) * WIDTH, result);
}

INLINE index_t outputs_before(axis_t axis, index_t place) {
  if (place <= 0) return 0;
  if (!axis.moves) return axis.output.value;
  return min(divide(place - 1, axis.numerator) + 1, axis.output.value);
}

// The outputs [first, last) that an input counts towards.
typedef struct {
  index_t place;  // Of the input.
  index_t first, last;
  real step;  // 1 / denominator.
} reach_t;

INLINE reach_t reach_of(axis_t axis, index_t input) {
  const index_t pixel = axis.denominator.value, place = (input - axis.first) * pixel;
  const reach_t reach = {place, outputs_before(axis, BILINEAR ? place - pixel + 1 : place),
                         outputs_before(axis, place + pixel), (real)1 / pixel};
  return reach;
}

INLINE real weight_of(axis_t axis, reach_t reach, index_t output) {
  if (!BILINEAR) return 1;
  return (axis.denominator.value - (index_t)abs(place_of(axis, output) - reach.place)) * reach.step;
}

kernel void resize_backward(index_t count, divisor_t vectors, axis_t rows, axis_t columns,
                            global const store_t* dy, index_t dy_offset, global store_t* dx,
                            index_t dx_offset) {
  if (get_global_id(0) >= count) return;
  const site_t own = own_site(rows.input, columns.input, vectors);
  const reach_t across = reach_of(columns, own.column), down = reach_of(rows, own.row);
  const index_t channels = vectors.value * WIDTH, pitch = columns.output.value * channels;
  dy += dy_offset + own.sample * rows.output.value * pitch + own.channel;
  realv sum = 0;
  for (index_t row = down.first; row < down.last; ++row) {
    realv line = 0;
    for (index_t column = across.first; column < across.last; ++column) {
      line += weight_of(columns, across, column) * loadv(dy, row * pitch + column * channels);
    }
    sum += weight_of(rows, down, row) * line;
  }
  storev(dx, dx_offset + get_global_id(0) * WIDTH, sum);
}
