// Depthwise convolution with any filter. Each input channel has MULTIPLIER consecutive output
// channels; if that is more than one, WIDTH is 1.
//! types: float double half bfloat16
//! variant: WIDTH=4 GROUP=64 MULTIPLIER=1

#include "ops/conv/depthwise/geometry.clh"
#include "ops/conv/epilogue.clh"
#include "ops/map/channel_walk.clh"

typedef struct {
  index_t sample;
  index_t row;
  index_t column;
} pixel_t;

INLINE pixel_t pixel_at(index_t index, divisor_t rows, divisor_t columns) {
  pixel_t pixel;
  pixel.column = peel(&index, columns);
  pixel.row = peel(&index, rows);
  pixel.sample = index;
  return pixel;
}

// One tap of the filters of WIDTH channels.
INLINE realv load_tap(global const store_t* w, index_t channel, index_t taps, index_t tap) {
  split_t weights;
  UNROLL
  for (int l = 0; l < WIDTH; ++l) LANE(weights, l) = load(w, (channel + l) * taps + tap);
  return weights.all;
}

// The inputs that tap (i, j) of output channel `channel` meets at an output pixel.
INLINE realv load_input(global const store_t* x, axis_t rows, axis_t columns, index_t channels,
                        pixel_t output, index_t channel, index_t i, index_t j) {
  const index_t row = output.row * rows.stride - rows.pad + i * rows.dilation;
  const index_t column = output.column * columns.stride - columns.pad + j * columns.dilation;
  if (!is_within(row, rows.input) || !is_within(column, columns.input)) return 0;
  const index_t pixel = (output.sample * rows.input + row) * columns.input + column;
  return loadv(x, pixel * (channels / MULTIPLIER) + channel / MULTIPLIER);
}

// The output whose tap meets `input`, or -1.
INLINE index_t output_reading(axis_t axis, index_t input, index_t tap) {
  const index_t start = input + axis.pad - tap * axis.dilation;
  return start >= 0 && start % axis.stride == 0 ? start / axis.stride : -1;
}

INLINE realv output_at(global const store_t* x, global const store_t* w, axis_t rows,
                       axis_t columns, index_t channels, pixel_t pixel, index_t channel) {
  realv sum = 0;
  for (index_t i = 0; i < rows.filter; ++i) {
    for (index_t j = 0; j < columns.filter; ++j) {
      sum += load_input(x, rows, columns, channels, pixel, channel, i, j) *
             load_tap(w, channel, rows.filter * columns.filter, i * columns.filter + j);
    }
  }
  return sum;
}

INLINE realv input_gradient_at(global const store_t* dy, global const store_t* w, axis_t rows,
                               axis_t columns, index_t channels, pixel_t pixel, index_t channel) {
  realv sum = 0;
  for (index_t i = 0; i < rows.filter; ++i) {
    const index_t row = output_reading(rows, pixel.row, i);
    if (!is_within(row, rows.output)) continue;
    for (index_t j = 0; j < columns.filter; ++j) {
      const index_t column = output_reading(columns, pixel.column, j);
      if (!is_within(column, columns.output)) continue;
      const index_t output = (pixel.sample * rows.output + row) * columns.output + column;
      for (index_t copy = 0; copy < MULTIPLIER; ++copy) {
        const index_t filter = channel * MULTIPLIER + copy;
        sum += loadv(dy, output * channels * MULTIPLIER + filter) *
               load_tap(w, filter, rows.filter * columns.filter, i * columns.filter + j);
      }
    }
  }
  return sum;
}

// The convolution or, if `transposed`, its data gradient. A row of the walk is a pixel of the
// result.
kernel void depthwise_image(walk_t walk, axis_t rows, axis_t columns, index_t transposed,
                            divisor_t result_rows, divisor_t result_columns,
                            global const store_t* source, index_t source_offset,
                            global const store_t* w, index_t w_offset, global store_t* result,
                            index_t result_offset, EPILOGUE_PARAMETERS) {
  const place_t place = find_place(&walk);
  const epilogue_t epilogue = EPILOGUE;
  source += source_offset;
  w += w_offset;
  FOR_EACH_ROW(index, walk, place) {
    const pixel_t pixel = pixel_at(index, result_rows, result_columns);
    const realv sum =
        transposed ? input_gradient_at(source, w, rows, columns, walk.columns, pixel, place.column)
                   : output_at(source, w, rows, columns, walk.columns, pixel, place.column);
    const index_t position = index * walk.columns + place.column;
    storev(result, result_offset + position,
           apply_epilogue(&epilogue, sum, place.column, position));
  }
}

// A plane of the walk is a tap, and a row is a pixel of dy. Writes partials[part][channel][tap].
kernel void depthwise_weight_gradient(walk_t walk, axis_t rows, axis_t columns,
                                      divisor_t output_rows, divisor_t output_columns,
                                      global const store_t* x, index_t x_offset,
                                      global const store_t* dy, index_t dy_offset,
                                      global real* partials, index_t partials_offset) {
  local realv shares[GROUP];
  const place_t place = find_place(&walk);
  const index_t i = place.plane / columns.filter, j = place.plane % columns.filter;
  realv sum = 0;
  FOR_EACH_ROW(index, walk, place) {
    const pixel_t pixel = pixel_at(index, output_rows, output_columns);
    sum += load_input(x + x_offset, rows, columns, walk.columns, pixel, place.column, i, j) *
           loadv(dy, dy_offset + index * walk.columns + place.column);
  }
  shares[get_local_id(0)] = sum;
  barrier(CLK_LOCAL_MEM_FENCE);

  partials += partials_offset + (place.part * walk.columns + place.tile_start) * walk.planes;
  for (index_t column = get_local_id(0); column < tile_columns(&walk, &place); column += GROUP) {
    partials[column * walk.planes + place.plane] = sum_lines(&walk, shares, column);
  }
}
