// y = (bytes - mean) * factor. A work-item owns WIDTH pixels of one plane.
//! types: float double
//! variant: WIDTH=2

typedef struct {
  float mean[4];
  float factor[4];
} channel_scaling_t;

kernel void normalize_pixels(index_t vectors, divisor_t pixels, divisor_t channels,
                             channel_scaling_t scaling, global const uchar* bytes,
                             index_t bytes_offset, global store_t* y, index_t y_offset) {
  if (get_global_id(0) >= vectors) return;
  const index_t position = get_global_id(0) * WIDTH;
  index_t plane = divide(position, pixels);
  const index_t channel = peel(&plane, channels);
  // Chosen and not indexed, so that the arguments stay in registers.
  real mean = 0, factor = 0;
  UNROLL
  for (int c = 0; c < 4; ++c) {
    mean = c == channel ? scaling.mean[c] : mean;
    factor = c == channel ? scaling.factor[c] : factor;
  }
  const VECTOR(uchar) run = *(global const VECTOR(uchar)*)(bytes + bytes_offset + position);
  storev(y, y_offset + position, (VECTOR(PASTE(convert_, REAL_NAME))(run) - mean) * factor);
}
