// Local response normalisation, with a work-item for each vector. The neighbourhood is RADIUS
// channels each way if ACROSS, and otherwise `radius` rows and columns.
//! types: float double half bfloat16
//! variant: WIDTH=4 ACROSS=1 RADIUS=2 IN_ONE_PASS=1 POSITIVE_BASE=1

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

// How many vectors each way a neighbourhood of channels reaches.
#define REACH ((RADIUS + WIDTH - 1) / WIDTH)

// Adds to each lane of `sum` its neighbours among the lanes of the vector `step` vectors on.
INLINE void add_neighbours(split_t* sum, realv vector, int step) {
  const split_t term = {vector};
  UNROLL
  for (int pair = 0; pair < WIDTH * WIDTH; ++pair) {
    const int to = pair / WIDTH, from = pair % WIDTH, distance = step * WIDTH + from - to;
    if (-RADIUS <= distance && distance <= RADIUS) LANE(*sum, to) += LANE(term, from);
  }
}

INLINE bool has_vector(const site_t* site, int step) {
  return (uint)(site->vector + step) < (uint)site->vectors;
}

// For each lane, the sum of a tensor, or of its square, over the neighbourhood.
INLINE realv sum_neighbours(const site_t* site, global const store_t* tensor, bool squared) {
  split_t sum = {(realv)0};
  if (ACROSS) {
    UNROLL
    for (int step = -REACH; step <= REACH; ++step) {
      const index_t position = site->position + step * WIDTH;
      add_neighbours(&sum, term_at(tensor, position, has_vector(site, step), squared), step);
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
#if !POSITIVE_BASE
  return pow(base, (realv)exponent);
#elif PTX_ARCH && STORE_TYPE != TYPE_DOUBLE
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

// The gradient of a neighbourhood's sum of squares, over -power * factor.
INLINE realv squares_gradient(const site_t* site, global const store_t* x, global const store_t* dy,
                              real bias, real factor, real power) {
  const realv product = loadv(dy, site->position) * loadv(x, site->position);
  return product * response_to(site, x, bias, factor, -power - 1);
}

kernel void lrn_squares_gradient(LRN_PARAMETERS, global const store_t* x, index_t x_offset,
                                 global const store_t* dy, index_t dy_offset,
                                 global store_t* dsquares, index_t dsquares_offset) {
  if (get_global_id(0) >= count) return;
  const site_t site = find_site(vectors, columns, rows, radius);
  storev(dsquares, dsquares_offset + site.position,
         squares_gradient(&site, x + x_offset, dy + dy_offset, bias, factor, power));
}

// If IN_ONE_PASS, there is no `dsquares`: the item works out its own and its two neighbours'.
kernel void lrn_backward(LRN_PARAMETERS, global const store_t* x, index_t x_offset,
                         global const store_t* dy, index_t dy_offset,
                         global const store_t* dsquares, index_t dsquares_offset,
                         global store_t* dx, index_t dx_offset) {
  if (get_global_id(0) >= count) return;
  const site_t site = find_site(vectors, columns, rows, radius);
  x += x_offset;
  dy += dy_offset;
  split_t sum = {(realv)0};
  if (IN_ONE_PASS) {
    UNROLL
    for (int step = -1; step <= 1; ++step) {
      // A missing neighbour is the item itself, so that no branch stands between the loads.
      const index_t distance = has_vector(&site, step) ? step : 0;
      site_t neighbour = site;
      neighbour.vector += distance;
      neighbour.position += distance * WIDTH;
      const realv term = squares_gradient(&neighbour, x, dy, bias, factor, power);
      add_neighbours(&sum, distance == step ? term : (realv)0, step);
    }
  } else {
    sum.all = sum_neighbours(&site, dsquares + dsquares_offset, false);
  }
  const realv direct = loadv(dy, site.position) * response_to(&site, x, bias, factor, -power);
  const realv indirect = loadv(x, site.position) * sum.all;
  storev(dx, dx_offset + site.position, direct - 2 * power * factor * indirect);
}
