// For rows that are too long for row_norm_held.cl. A group takes a row, which its later passes find
// in the cache.
//! types: float double half bfloat16
//! variant: ITEMS=64 WIDTH=2
#include "runtime/group_reduce.clh"

#define FOR_MY_COLUMNS(i, length) \
  for (index_t i = get_local_id(0) * WIDTH; i < (length); i += ITEMS * WIDTH)

INLINE real row_mean(realv my_sums, index_t length, local real* scratch) {
  const split_t lanes = {my_sums};
  real sum = 0;
  UNROLL
  for (int lane = 0; lane < WIDTH; ++lane) sum += LANE(lanes, lane);
  return group_sum(sum, scratch) / length;
}

INLINE realv column_values(global const real* values, index_t i, real otherwise) {
  return values ? load_realv(values, i) : (realv)otherwise;
}

kernel GROUP_SIZE(ITEMS, 1,
                  1) void normalize_rows(index_t length, index_t centres, global const store_t* x,
                                         index_t x_offset, global const real* factors,
                                         index_t factors_offset, real epsilon,
                                         global const real* offsets, index_t offsets_offset,
                                         global real* statistics, index_t statistics_offset,
                                         global store_t* y, index_t y_offset) {
  local real scratch[ITEMS];
  const index_t row = get_group_id(0);
  x += x_offset + row * length;
  y += y_offset + row * length;
  realv sums = 0, squares = 0;
  if (centres) {
    FOR_MY_COLUMNS (i, length) sums += loadv(x, i);
  }
  const real mean = row_mean(sums, length, scratch);
  FOR_MY_COLUMNS (i, length) {
    const realv deviation = loadv(x, i) - mean;
    squares += deviation * deviation;
  }
  const real inverse = 1 / sqrt(row_mean(squares, length, scratch) + epsilon);
  if (get_local_id(0) < 2) {
    statistics[statistics_offset + 2 * row + get_local_id(0)] = get_local_id(0) ? inverse : mean;
  }
  FOR_MY_COLUMNS (i, length) {
    storev(y, i,
           (loadv(x, i) - mean) * inverse * column_values(factors, factors_offset + i, 1) +
               column_values(offsets, offsets_offset + i, 0));
  }
}

kernel GROUP_SIZE(ITEMS, 1, 1) void normalize_rows_gradient(
    index_t length, index_t centres, global const store_t* x, index_t x_offset,
    global const real* factors, index_t factors_offset, global const real* statistics,
    index_t statistics_offset, global const store_t* dy, index_t dy_offset, global store_t* dx,
    index_t dx_offset, global store_t* terms, index_t terms_offset) {
  local real scratch[ITEMS];
  const index_t row = get_group_id(0), start = row * length;
  const real mean = statistics[statistics_offset + 2 * row];
  const real inverse = statistics[statistics_offset + 2 * row + 1];
  x += x_offset + start;
  dy += dy_offset + start;
  realv slopes = 0, products = 0;
  FOR_MY_COLUMNS (i, length) {
    const realv slope = loadv(dy, i) * column_values(factors, factors_offset + i, 1);
    slopes += slope;
    products += slope * (loadv(x, i) - mean) * inverse;
  }
  const real drift = row_mean(centres ? slopes : (realv)0, length, scratch);
  const real stretch = row_mean(products, length, scratch);
  FOR_MY_COLUMNS (i, length) {
    const realv normalized = (loadv(x, i) - mean) * inverse, g = loadv(dy, i);
    const realv slope = g * column_values(factors, factors_offset + i, 1);
    storev(dx + dx_offset, start + i, (slope - drift - normalized * stretch) * inverse);
    if (terms) storev(terms + terms_offset, start + i, g * normalized);
  }
}
