// The ops in integers that no matrix unit helps with. An item takes WIDTH channels.
//! types: float
//! variant: WIDTH=1
//! variant: WIDTH=16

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

// The same for row-major floats.
kernel void convert_planes(index_t vectors, divisor_t channels, divisor_t pixels,
                           global const float* restrict x, index_t x_offset, OUTPUT_PARAMETERS) {
  if (get_global_id(0) >= vectors) return;
  const index_t at = get_global_id(0) * WIDTH;
  lanes_t values;
  UNROLL
  for (int i = 0; i < WIDTH; ++i) {
    index_t image = at + i;
    const index_t channel = peel(&image, channels), pixel = peel(&image, pixels);
    values.lane[i] = x[x_offset + (image * channels.value + channel) * pixels.value + pixel];
  }
  const output_t output = OUTPUT;
  put(output, finish, at, values.all);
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

// The first input of an item's window, which may lie in the padding.
typedef struct {
  index_t image, channel;
  int top, left;
} window_t;

INLINE window_t window_of(index_t item, divisor_t channel_vectors, axis_t rows, axis_t columns) {
  const index_t channel = peel(&item, channel_vectors) * WIDTH;
  const int left = peel(&item, columns.output) * columns.stride - columns.pad;
  const int top = peel(&item, rows.output) * rows.stride - rows.pad;
  return (window_t){item, channel, top, left};
}

// Runs `statement` with the `value` of each tap of the window, which counts only if it `exists`.
// Loads that need no branch can overlap.
#define FOR_EACH_TAP(statement)                                                              \
  for (int i = 0; i < rows.taps.value; ++i) {                                                \
    _Pragma("unroll 3") for (int j = 0; j < columns.taps.value; ++j) {                       \
      const int row = window.top + i * rows.dilation;                                        \
      const int column = window.left + j * columns.dilation;                                 \
      const bool exists = is_inside(row, rows) && is_inside(column, columns);                \
      const index_t pixel =                                                                  \
          exists ? (window.image * rows.input + row) * columns.input + column : 0;           \
      const bytev value =                                                                    \
          load_bytes(x + x_offset + pixel * channel_vectors.value * WIDTH + window.channel); \
      statement;                                                                             \
    }                                                                                        \
  }

// The largest bytes so far.
#if PTX_ARCH >= 90 && WIDTH == 16
// The processor compares two pairs of bytes at once, in each of which the upper one decides.
typedef union {
  uint8 all;  // For the upper bytes, and then for the lower ones.
  uint word[8];
} largest_t;

INLINE void include(largest_t* largest, bytev value, bool exists) {
  const uint4 words = exists ? as_uint4(value) : (uint4)0;
  const largest_t other = {(uint8)(words, words & 0x00ff00ff)};
  UNROLL
  for (int i = 0; i < 8; ++i) {
    __asm__("max.u16x2 %0, %0, %1;" : "+r"(largest->word[i]) : "r"(other.word[i]));
  }
}
INLINE bytev largest_bytes(largest_t largest) {
  return as_uchar16(largest.all.lo & 0xff00ff00 | largest.all.hi);
}
#else
typedef struct {
  intv all;
} largest_t;

INLINE void include(largest_t* largest, bytev value, bool exists) {
  largest->all = max(largest->all, to_intv(exists ? value : (bytev)0));
}
INLINE bytev largest_bytes(largest_t largest) { return to_bytev(largest.all); }
#endif

kernel void max_pool(index_t vectors, divisor_t channel_vectors, axis_t rows, axis_t columns,
                     steps_t from, global const uchar* restrict x, index_t x_offset,
                     OUTPUT_PARAMETERS) {
  if (get_global_id(0) >= vectors) return;
  const window_t window = window_of(get_global_id(0), channel_vectors, rows, columns);
  largest_t largest;
  largest.all = 0;
  bool is_empty = true;
  FOR_EACH_TAP(include(&largest, value, exists); is_empty &= !exists)
  ((global bytev*)(bytes + bytes_offset))[get_global_id(0)] =
      is_empty ? (bytev)(uchar)from.zero_point : largest_bytes(largest);
}

kernel void average_pool(index_t vectors, divisor_t channel_vectors, axis_t rows, axis_t columns,
                         steps_t from, global const uchar* restrict x, index_t x_offset,
                         OUTPUT_PARAMETERS) {
  if (get_global_id(0) >= vectors) return;
  const window_t window = window_of(get_global_id(0), channel_vectors, rows, columns);
  intv sums = 0;
  FOR_EACH_TAP(sums += exists ? to_intv(value) - from.zero_point : (intv)0)
  const int divisor =
      max(taps_within_padding(window.top, rows) * taps_within_padding(window.left, columns), 1);
  const realv factor = from.scale * reciprocal(divisor);
  const output_t output = OUTPUT;
  put(output, finish, get_global_id(0) * WIDTH, fma(to_realv(sums), factor, (realv)0));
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

// Sixteen bytes from any address, by the whole words that hold them.
INLINE uint4 load_chunk(global const uchar* p) {
  const uint skipped = (size_t)p % 4;
  global const uint* const words = (global const uint*)(p - skipped);
  const uint4 low = vload4(0, words);
  if (skipped == 0) return low;
  return low >> 8 * skipped | (uint4)(low.yzw, words[4]) << (32 - 8 * skipped);
}

// Gives each output pixel those of its window. Each row of them is filled up to whole `chunks` with
// any bytes.
kernel void fold_windows(index_t items, divisor_t chunks, divisor_t channels, axis_t rows,
                         axis_t columns, index_t zero_point, global const uchar* restrict x,
                         index_t x_offset, global uint4* restrict folded, index_t folded_offset) {
  index_t image = get_global_id(0);
  if (image >= items) return;
  const int first = peel(&image, chunks) * 16;
  const int down = peel(&image, rows.taps);
  const int left = peel(&image, columns.output) * columns.stride - columns.pad;
  const int row = peel(&image, rows.output) * rows.stride - rows.pad + down;
  const int start = left * channels.value + first;
  x += x_offset + (image * rows.input + row) * columns.input * channels.value;
  union {
    uint4 all;
    uchar byte[16];
  } chunk = {(uint4)(zero_point * 0x01010101u)};
  if (is_inside(row, rows)) {
    if (columns.dilation == 1 && start >= 0 && start + 16 <= columns.input * channels.value) {
      chunk.all = load_chunk(x + start);
    } else {
      UNROLL
      for (int i = 0; i < 16; ++i) {
        index_t tap = first + i;
        const int channel = peel(&tap, channels), column = left + tap * columns.dilation;
        const uchar byte = x[clamp(column, 0, columns.input - 1) * channels.value + channel];
        chunk.byte[i] = is_inside(column, columns) ? byte : zero_point;
      }
    }
  }
  folded[folded_offset / 16 + get_global_id(0)] = chunk.all;
}
