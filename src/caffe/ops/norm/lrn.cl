// Local response normalisation, with a work-item for each vector. The neighbourhood is RADIUS
// channels each way if ACROSS, and otherwise `radius` rows and columns.
//! types: float double half bfloat16
//! variant: WIDTH=4 ACROSS=1 RADIUS=2

#define LRN_PARAMETERS                                                                            \
  index_t count, divisor_t vectors, divisor_t columns, divisor_t rows, index_t radius, real bias, \
      real factor, real power

// The item's vector, and the shape around it.
typedef struct {
  index_t position;
  index_t vector, column, row;
  index_t vectors, columns, rows;
  index_t radius;
} site_t;

INLINE site_t find_site(divisor_t vectors, divisor_t columns, divisor_t rows, index_t radius) {
  index_t rest = get_global_id(0);
  site_t site = {rest * WIDTH, 0, 0, 0, vectors.value, columns.value, rows.value, radius};
  site.vector = peel(&rest, vectors);
  site.column = peel(&rest, columns);
  site.row = peel(&rest, rows);
  return site;
}

INLINE realv term_at(global const store_t* tensor, index_t position, bool exists, bool squared) {
  const realv value = unpack(exists ? load_packed(tensor, position) : (packed_t)0);
  return squared ? value * value : value;
}

// For each lane, the sum of a tensor, or of its square, over the neighbourhood.
INLINE realv sum_neighbours(const site_t* site, global const store_t* tensor, bool squared) {
  lanes_t sum = {(realv)0};
  if (ACROSS) {
    enum { kReach = (RADIUS + WIDTH - 1) / WIDTH };
    UNROLL
    for (int step = -kReach; step <= kReach; ++step) {
      const bool exists = (uint)(site->vector + step) < (uint)site->vectors;
      const lanes_t term = {term_at(tensor, site->position + step * WIDTH, exists, squared)};
      UNROLL
      for (int pair = 0; pair < WIDTH * WIDTH; ++pair) {
        const int to = pair / WIDTH, from = pair % WIDTH, distance = step * WIDTH + from - to;
        if (-RADIUS <= distance && distance <= RADIUS) sum.lane[to] += term.lane[from];
      }
    }
    return sum.all;
  }
  const index_t up = min(site->radius, site->row), left = min(site->radius, site->column);
  const index_t down = min(site->radius, site->rows - 1 - site->row);
  const index_t right = min(site->radius, site->columns - 1 - site->column);
  for (index_t i = -up; i <= down; ++i) {
    for (index_t j = -left; j <= right; ++j) {
      const index_t distance = (i * site->columns + j) * site->vectors * WIDTH;
      sum.all += term_at(tensor, site->position + distance, true, squared);
    }
  }
  return sum.all;
}

// (bias + factor * the neighbours' squares)^exponent. NVIDIA's own logarithm and exponential are
// good to a few units of a float's last place; other drivers' may not be.
INLINE realv response_to(const site_t* site, global const store_t* x, real bias, real factor,
                         real exponent) {
  const realv base = bias + factor * sum_neighbours(site, x, true);
#if PTX_ARCH && STORE_TYPE != TYPE_DOUBLE
  return native_exp2(exponent * native_log2(base));
#else
  return exp2(exponent * log2(base));
#endif
}

kernel void lrn_forward(LRN_PARAMETERS, global const store_t* x, index_t x_offset,
                        global store_t* y, index_t y_offset) {
  if (get_global_id(0) >= count) return;
  const site_t site = find_site(vectors, columns, rows, radius);
  x += x_offset;
  storev(y, y_offset + site.position,
         loadv(x, site.position) * response_to(&site, x, bias, factor, -power));
}

// The gradient of each neighbourhood's sum of squares, over -power * factor.
kernel void lrn_squares_gradient(LRN_PARAMETERS, global const store_t* x, index_t x_offset,
                                 global const store_t* dy, index_t dy_offset,
                                 global store_t* dsquares, index_t dsquares_offset) {
  if (get_global_id(0) >= count) return;
  const site_t site = find_site(vectors, columns, rows, radius);
  x += x_offset;
  const realv product = loadv(dy, dy_offset + site.position) * loadv(x, site.position);
  storev(dsquares, dsquares_offset + site.position,
         product * response_to(&site, x, bias, factor, -power - 1));
}

kernel void lrn_backward(LRN_PARAMETERS, global const store_t* x, index_t x_offset,
                         global const store_t* dy, index_t dy_offset,
                         global const store_t* dsquares, index_t dsquares_offset,
                         global store_t* dx, index_t dx_offset) {
  if (get_global_id(0) >= count) return;
  const site_t site = find_site(vectors, columns, rows, radius);
  x += x_offset;
  const realv direct =
      loadv(dy, dy_offset + site.position) * response_to(&site, x, bias, factor, -power);
  const realv indirect =
      loadv(x, site.position) * sum_neighbours(&site, dsquares + dsquares_offset, false);
  storev(dx, dx_offset + site.position, direct - 2 * power * factor * indirect);
}
