// Unfolds row-major images of any rank, and folds them back. One work-item writes one element.

typedef struct {
  int input, output, kernel_size, stride, pad, dilation;
} unfolded_axis_t;

typedef struct {
  int rank, inputs, outputs, taps;
  unfolded_axis_t axes[31];
} unfolding_t;

kernel void im2col(index_t count, unfolding_t u, global const real* images, index_t images_offset,
                   global real* columns, index_t columns_offset) {
  const index_t i = get_global_id(0);
  if (i >= count) return;
  index_t pixel = i % u.outputs, tap = i / u.outputs, source = 0, pitch = 1;
  bool inside = true;
  for (int a = u.rank - 1; a >= 0; --a) {
    const unfolded_axis_t axis = u.axes[a];
    const index_t at =
        pixel % axis.output * axis.stride - axis.pad + tap % axis.kernel_size * axis.dilation;
    inside = inside && at >= 0 && at < axis.input;
    source += at * pitch;
    pitch *= axis.input;
    pixel /= axis.output;
    tap /= axis.kernel_size;
  }
  const index_t plane = tap;
  columns[columns_offset + i] = inside ? images[images_offset + plane * u.inputs + source] : 0;
}

// The output pixel for which `tap` reads the input pixel `source`, or -1.
INLINE index_t reading_pixel(const unfolding_t* u, index_t source, index_t tap) {
  index_t pixel = 0, pitch = 1;
  for (int a = u->rank - 1; a >= 0; --a) {
    const unfolded_axis_t axis = u->axes[a];
    const index_t distance =
        source % axis.input + axis.pad - tap % axis.kernel_size * axis.dilation;
    const index_t at = distance / axis.stride;
    if (distance < 0 || at * axis.stride != distance || at >= axis.output) return -1;
    pixel += at * pitch;
    pitch *= axis.output;
    source /= axis.input;
    tap /= axis.kernel_size;
  }
  return pixel;
}

kernel void col2im(index_t count, unfolding_t u, global const real* columns, index_t columns_offset,
                   global real* images, index_t images_offset) {
  const index_t i = get_global_id(0);
  if (i >= count) return;
  columns += columns_offset + i / u.inputs * u.taps * u.outputs;
  real sum = 0;
  for (index_t tap = 0; tap < u.taps; ++tap) {
    const index_t pixel = reading_pixel(&u, i % u.inputs, tap);
    if (pixel >= 0) sum += columns[tap * u.outputs + pixel];
  }
  images[images_offset + i] = sum;
}
