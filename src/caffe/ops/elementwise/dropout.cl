//! types: float double half bfloat16
//! variant: WIDTH=2

#include "core/random.clh"

// Memory is (images, plane, channels); row-major memory is one pixel with all elements as channels.
// Each item takes WIDTH channels.
kernel void dropout(index_t vectors, random_key_t key, uint threshold, real scale,
                    divisor_t channels, divisor_t plane, global const store_t* x, index_t x_offset,
                    global store_t* y, index_t y_offset) {
  if (get_global_id(0) >= vectors) return;
  const index_t i = get_global_id(0) * WIDTH;
  split_t v = {loadv(x + x_offset, i)};

  index_t image = i;
  const index_t channel = peel(&image, channels), pixel = peel(&image, plane);
  const index_t first = (image * channels.value + channel) * plane.value + pixel;

  index_t block = -1;
  uint4 words = 0;
  UNROLL
  for (int k = 0; k < WIDTH; ++k) {
    const index_t position = first + k * plane.value;
    if (position >> 2 != block) {
      block = position >> 2;
      words = random_block(key, block);
    }
    const uint2 pair = position & 2 ? words.hi : words.lo;
    LANE(v, k) *= (position & 1 ? pair.hi : pair.lo) >= threshold ? scale : 0;
  }
  storev(y + y_offset, i, v.all);
}
