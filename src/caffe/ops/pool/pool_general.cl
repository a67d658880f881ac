// Pooling and its gradient over RANK axes, with dilation. A work-item owns one vector of the
// result. Small windows of lines and volumes are compiled in: WINDOWS and STRIDES then have two
// bits for each axis, the first lowest, and are otherwise 0.
//! types: float double half bfloat16
//! variant: WIDTH=4 METHOD=0 WINDOW=0 STRIDE=0 RECORD_BYTES=1 RANK=3 WINDOWS=41 STRIDES=41

#include "ops/pool/pool.clh"

#define FOR_EACH_AXIS(a) \
  UNROLL                 \
  for (int a = 0; a < RANK; ++a)
#define FOR_EACH_AXIS_OUTWARDS(a) \
  UNROLL                          \
  for (int a = RANK - 1; a >= 0; --a)

// The host's GeneralPoolAxis.
typedef struct {
  divisor_t input, output, window, stride, dilation;
  // Between two windows that share an input: how many outputs apart they are, and how many taps.
  divisor_t output_period, tap_period;
  index_t pad;
} general_axis_t;

typedef struct {
  general_axis_t axis[6];
} axes_t;

#define FIXED_WINDOW(a) (WINDOWS >> 2 * (a)&3)
#define FIXED_STRIDE(a) (STRIDES >> 2 * (a)&3)
#define IS_APART(a) (FIXED_WINDOW(a) <= FIXED_STRIDE(a))
// No input is in two windows. Mesa unrolls over the axes only if it knows that from the start.
#define ALL_APART (WINDOWS && IS_APART(0) && IS_APART(1) && IS_APART(2))
#define FIXED_LINES (RANK == 3 ? FIXED_WINDOW(0) * FIXED_WINDOW(1) : 1)

INLINE divisor_t small_divisor(int value) {
  const divisor_t divisor = {value, value == 3 ? 0x55555556 : 1, value - 1};
  return divisor;
}

// Shows the compiler what is compiled in.
INLINE void fix_windows(axes_t* axes) {
  if (!WINDOWS) return;
  FOR_EACH_AXIS(a) {
    general_axis_t* const axis = axes->axis + a;
    axis->window = small_divisor(FIXED_WINDOW(a));
    axis->stride = axis->tap_period = small_divisor(FIXED_STRIDE(a));
    axis->dilation = axis->output_period = small_divisor(1);
  }
}

INLINE index_t start_of(const general_axis_t* axis, index_t output) {
  return output * axis->stride.value - axis->pad;
}

INLINE index_t taps_before(const general_axis_t* axis, index_t output, index_t bound) {
  const index_t room = max(bound - start_of(axis, output), 0);
  return min(divide(room + axis->dilation.value - 1, axis->dilation), axis->window.value);
}

// What an average divides by: the taps within the padded image.
INLINE real padded_taps(const axes_t* axes, const index_t* output) {
  index_t taps = 1;
  FOR_EACH_AXIS(a) {
    taps *= taps_before(axes->axis + a, output[a], axes->axis[a].input.value + axes->axis[a].pad);
  }
  return max(taps, 1);
}

typedef struct {
  const axes_t* axes;
  global const store_t* image;  // At the item's channel.
  index_t channels;
  index_t output[RANK];
  index_t first[RANK];  // Of the taps in the image, which number `size`.
  index_t size[RANK];
  index_t lines;  // The taps of all axes but the last.
} window_t;

// Step j moves along the last axis and i along all others, where it repeats a clipped window's end.
// A window that is compiled in repeats its end along every axis, so its loads have no branches.
#if WINDOWS
#define FOR_EACH_BELOW(i, bound) \
  UNROLL                         \
  for (index_t i = 0; i < (bound); ++i)
#define FOR_EACH_STEP(i, j, w) \
  FOR_EACH_BELOW(i, FIXED_LINES) FOR_EACH_BELOW(j, FIXED_WINDOW(RANK - 1))
#else
#define FOR_EACH_STEP(i, j, w)             \
  for (index_t i = 0; i < (w)->lines; ++i) \
    for (index_t j = 0; j < (w)->size[RANK - 1]; ++j)
#endif

typedef struct {
  bool is_inside;
  index_t place;  // In the window.
  index_t pixel;  // In the image.
} tap_t;

INLINE index_t input_of(const window_t* w, int a, index_t tap) {
  return start_of(w->axes->axis + a, w->output[a]) + tap * w->axes->axis[a].dilation.value;
}

INLINE tap_t tap_at(const window_t* w, index_t i, index_t j) {
  index_t steps[RANK];
  FOR_EACH_AXIS_OUTWARDS(a) steps[a] = a == RANK - 1 ? j : peel(&i, w->axes->axis[a].window);
  tap_t found;  // rusticl would fetch an initialiser from memory.
  found.is_inside = true, found.place = found.pixel = 0;
  FOR_EACH_AXIS(a) {
    const index_t tap = w->first[a] + min(steps[a], w->size[a] - 1);
    found.is_inside &= steps[a] < w->size[a];
    found.place = found.place * w->axes->axis[a].window.value + tap;
    found.pixel = found.pixel * w->axes->axis[a].input.value + input_of(w, a, tap);
  }
  return found;
}

INLINE bool is_inside(const window_t* w, index_t i, index_t j) { return tap_at(w, i, j).is_inside; }
INLINE index_t place_at(const window_t* w, index_t i, index_t j) { return tap_at(w, i, j).place; }
INLINE realv value_at(const window_t* w, index_t i, index_t j) {
  return loadv(w->image, tap_at(w, i, j).pixel * w->channels);
}

INLINE index_t pixel_of_place(const window_t* w, index_t place) {
  index_t pixel = 0, pitch = 1;
  FOR_EACH_AXIS_OUTWARDS(a) {
    pixel += input_of(w, a, peel(&place, w->axes->axis[a].window)) * pitch;
    pitch *= w->axes->axis[a].input.value;
  }
  return pixel;
}

#include "ops/pool/pool_methods.clh"

kernel void general_pool_forward(index_t count, divisor_t vectors, axes_t axes,
                                 global const store_t* x, index_t x_offset, global store_t* y,
                                 index_t y_offset, global choice_t* record, index_t record_offset,
                                 global real* mask, index_t mask_offset, random_key_t key) {
  if (get_global_id(0) >= count) return;
  fix_windows(&axes);
  const index_t position = get_global_id(0) * WIDTH;
  index_t sample = get_global_id(0);
  const index_t channel = peel(&sample, vectors) * WIDTH, pixel = sample;
  window_t window;
  window.axes = &axes;
  window.channels = vectors.value * WIDTH;
  window.lines = 1;
  index_t inputs = 1, outputs = 1;
  FOR_EACH_AXIS_OUTWARDS(a) {
    const general_axis_t* const axis = axes.axis + a;
    window.output[a] = peel(&sample, axis->output);
    window.first[a] = taps_before(axis, window.output[a], 0);
    window.size[a] = taps_before(axis, window.output[a], axis->input.value) - window.first[a];
    if (a < RANK - 1) window.lines *= axis->window.value;
    inputs *= axis->input.value;
    outputs *= axis->output.value;
  }
  window.image = x + x_offset + sample * inputs * window.channels + channel;
  const draws_t draws = {
      key, (sample * window.channels + channel) * outputs + (pixel - sample * outputs), outputs};

  index_t places[WIDTH];
  storev(y, y_offset + position,
         pool_window(&window, padded_taps(&axes, window.output), draws, places));

  choices_t choices;
  UNROLL
  for (int l = 0; l < WIDTH; ++l) LANE(choices, l) = places[l];
  if (RECORD_BYTES) *(global choicev*)(record + record_offset + position) = choices.all;
  if (!mask) return;
  UNROLL
  for (int l = 0; l < WIDTH; ++l) {
    mask[mask_offset + position + l] =
        is_inside(&window, 0, 0) ? pixel_of_place(&window, places[l]) : -1;
  }
}

// The windows that read one input along an axis.
typedef struct {
  index_t output;  // The last of them.
  index_t tap;     // The input's place in that one.
  index_t count;
} readers_t;

INLINE readers_t readers_of(const general_axis_t* axis, index_t input) {
  if (ALL_APART || (WINDOWS && axis->window.value <= axis->stride.value)) {
    const uint padded = input + axis->pad, stride = axis->stride.value;
    readers_t only = {padded / stride, padded % stride, 0};
    only.count = only.output < axis->output.value && only.tap < axis->window.value;
    return only;
  }
  readers_t readers = {min(divide(input + axis->pad, axis->stride), axis->output.value - 1), 0, 0};
  for (index_t tries = min(axis->output_period.value, readers.output + 1); tries > 0; --tries) {
    readers.tap = input - start_of(axis, readers.output);
    const bool is_on_a_tap = peel(&readers.tap, axis->dilation) == 0;
    if (readers.tap >= axis->window.value) break;
    if (is_on_a_tap) {
      readers.count = 1 + min(divide(axis->window.value - 1 - readers.tap, axis->tap_period),
                              divide(readers.output, axis->output_period));
      break;
    }
    --readers.output;
  }
  return readers;
}

kernel void general_pool_backward(index_t count, divisor_t vectors, axes_t axes,
                                  global const choice_t* record, index_t record_offset,
                                  global const store_t* dy, index_t dy_offset, global store_t* dx,
                                  index_t dx_offset, index_t add) {
  if (get_global_id(0) >= count) return;
  fix_windows(&axes);
  const index_t position = get_global_id(0) * WIDTH;
  index_t sample = get_global_id(0);
  const index_t channel = peel(&sample, vectors) * WIDTH;
  readers_t readers[RANK];
  index_t steps[RANK], windows = 1;
  bool overlaps = !WINDOWS;
  FOR_EACH_AXIS_OUTWARDS(a) {
    readers[a] = readers_of(axes.axis + a, peel(&sample, axes.axis[a].input));
    windows *= readers[a].count;
    steps[a] = 0;
    overlaps |= axes.axis[a].window.value > axes.axis[a].stride.value;
  }

  realv sum = add ? loadv(dx, dx_offset + position) : (realv)0;
  for (; windows > 0; --windows) {
    index_t output[RANK], pixel = sample, place = 0;
    FOR_EACH_AXIS(a) {
      const general_axis_t* const axis = axes.axis + a;
      output[a] = readers[a].output - steps[a] * axis->output_period.value;
      pixel = pixel * axis->output.value + output[a];
      place = place * axis->window.value + readers[a].tap + steps[a] * axis->tap_period.value;
    }
    const index_t at = pixel * vectors.value * WIDTH + channel;
    realv gradient = loadv(dy, dy_offset + at);
    choices_t choices = {(choicev)0};
    if (RECORD_BYTES) choices.all = *(global const choicev*)(record + record_offset + at);
    if (!RECORD_BYTES) gradient *= 1 / padded_taps(&axes, output);
    sum = add_where_chosen(sum, gradient, choices, place);
    if (!overlaps) break;

    bool carries = true;
    FOR_EACH_AXIS_OUTWARDS(a) {
      steps[a] += carries;
      carries = steps[a] == readers[a].count;
      if (carries) steps[a] = 0;
    }
  }
  storev(dx, dx_offset + position, sum);
}
