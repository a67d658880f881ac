// The ops in integers that no matrix unit helps with. An item takes WIDTH channels.
//! types: float
//! variant: WIDTH=1
//! variant: WIDTH=4

#include "ops/int8/device/finish.clh"

INLINE bool is_inside(int position, axis_t axis) { return (uint)position < (uint)axis.input; }

// Reads `x_bytes` if `from` is used.
kernel void convert(index_t vectors, steps_t from, global const uchar* restrict x_bytes,
                    index_t x_bytes_offset, global const float* restrict x_reals,
                    index_t x_reals_offset, OUTPUT_PARAMETERS) {
  if (get_global_id(0) >= vectors) return;
  const index_t at = get_global_id(0) * WIDTH;
  const output_t output = OUTPUT;
  put(output, finish, at,
      from.is_used ? reals_of(load_bytes(x_bytes + x_bytes_offset + at), from)
                   : load_realv(x_reals, x_reals_offset + at));
}

kernel void copy_channels(index_t vectors, divisor_t channel_vectors, index_t pitch, index_t first,
                          global const uchar* restrict part, index_t part_offset,
                          global uchar* restrict whole, index_t whole_offset) {
  index_t pixel = get_global_id(0);
  if (pixel >= vectors) return;
  const bytev bytes = load_bytes(part + part_offset + pixel * WIDTH);
  const index_t channel = first + peel(&pixel, channel_vectors) * WIDTH;
  *(global bytev*)(whole + whole_offset + pixel * pitch + channel) = bytes;
}

// The float nearest to 1 / n, which OpenCL's division may miss.
INLINE float reciprocal(float n) {
  float r = 1 / n;
  r = fma(fma(-n, r, 1.0f), r, r);
  return fma(fma(-n, r, 1.0f), r, r);
}

INLINE int taps_within_padding(int start, axis_t axis) {
  const int room = max(axis.input + axis.pad - start, 0);
  return min((room + axis.dilation - 1) / axis.dilation, axis.taps.value);
}

kernel void pool(index_t vectors, divisor_t channel_vectors, axis_t rows, axis_t columns,
                 index_t is_max, steps_t from, global const uchar* restrict x, index_t x_offset,
                 OUTPUT_PARAMETERS) {
  index_t image = get_global_id(0);
  if (image >= vectors) return;
  const index_t at = image * WIDTH, channels = channel_vectors.value * WIDTH;
  x += x_offset + peel(&image, channel_vectors) * WIDTH;
  const int left = peel(&image, columns.output) * columns.stride - columns.pad;
  const int top = peel(&image, rows.output) * rows.stride - rows.pad;
  intv largest = 0, sums = 0;
  int inputs = 0;
  for (int i = 0; i < rows.taps.value; ++i) {
    for (int j = 0; j < columns.taps.value; ++j) {
      const int row = top + i * rows.dilation, column = left + j * columns.dilation;
      if (!is_inside(row, rows) || !is_inside(column, columns)) continue;
      const index_t pixel = (image * rows.input + row) * columns.input + column;
      const intv value = to_intv(load_bytes(x + pixel * channels));
      largest = max(largest, value);
      sums += value;
      ++inputs;
    }
  }
  const output_t output = OUTPUT;
  if (is_max) {
    *(global bytev*)(output.bytes + at) = to_bytev(inputs > 0 ? largest : (intv)from.zero_point);
    return;
  }
  const int divisor = max(taps_within_padding(top, rows) * taps_within_padding(left, columns), 1);
  const realv factor = from.scale * reciprocal(divisor);
  put(output, finish, at, fma(to_realv(sums - inputs * from.zero_point), factor, (realv)0));
}

// An item takes STRIP outputs of a row, which share its weights: a byte for each tap and channel.
#define STRIP 4
kernel void depthwise(index_t items, divisor_t channel_vectors, divisor_t strips, axis_t rows,
                      axis_t columns, index_t zero_point, global const uchar* restrict x,
                      index_t x_offset, global const char* restrict weights, index_t weights_offset,
                      global const float* restrict factors, index_t factors_offset,
                      global const float* restrict offsets, index_t offsets_offset,
                      OUTPUT_PARAMETERS) {
  index_t image = get_global_id(0);
  if (image >= items) return;
  const index_t channels = channel_vectors.value * WIDTH;
  const index_t channel = peel(&image, channel_vectors) * WIDTH;
  const int first = peel(&image, strips) * STRIP;
  const index_t at = (image * columns.output.value + first) * channels + channel;
  const int top = peel(&image, rows.output) * rows.stride - rows.pad;
  x += x_offset + channel;
  weights += weights_offset + channel;

  intv sums[STRIP] = {0};
  for (int i = 0; i < rows.taps.value; ++i) {
    const int row = top + i * rows.dilation;
    if (!is_inside(row, rows)) continue;
    global const uchar* const line = x + (image * rows.input + row) * columns.input * channels;
    for (int j = 0; j < columns.taps.value; ++j) {
      const index_t tap = i * columns.taps.value + j;
      const intv weight = to_intv(*(global const VECTOR(char)*)(weights + tap * channels));
      UNROLL
      for (int s = 0; s < STRIP; ++s) {
        const int column = (first + s) * columns.stride - columns.pad + j * columns.dilation;
        if (!is_inside(column, columns)) continue;
        sums[s] =
            mad24(to_intv(load_bytes(line + column * channels)) - zero_point, weight, sums[s]);
      }
    }
  }
  lanes_t factor, offset;
  UNROLL
  for (int i = 0; i < WIDTH; ++i) {
    factor.lane[i] = factors[factors_offset + channel + i];
    offset.lane[i] = offsets[offsets_offset + channel + i];
  }
  const output_t output = OUTPUT;
  UNROLL
  for (int s = 0; s < STRIP; ++s) {
    if (first + s >= columns.output.value) break;
    put(output, finish, at + s * channels, fma(to_realv(sums[s]), factor.all, offset.all));
  }
}

// For channels that make no whole chunks: gives each output column the pixels that one row of its
// window reads, side by side and filled up to `words`.
kernel void fold_columns(index_t items, divisor_t words, divisor_t channels, axis_t columns,
                         index_t zero_point, global const uchar* restrict x, index_t x_offset,
                         global uint* restrict folded, index_t folded_offset) {
  index_t row = get_global_id(0);
  if (row >= items) return;
  const int first = peel(&row, words) * 4;
  const int left = peel(&row, columns.output) * columns.stride - columns.pad;
  x += x_offset + row * columns.input * channels.value;
  uint word = 0;
  UNROLL
  for (int i = 0; i < 4; ++i) {
    index_t tap = first + i;
    const int channel = peel(&tap, channels), column = left + tap * columns.dilation;
    const bool is_read = tap < columns.taps.value && is_inside(column, columns);
    word |= (uint)(is_read ? x[column * channels.value + channel] : zero_point) << (8 * i);
  }
  folded[folded_offset / 4 + get_global_id(0)] = word;
}
