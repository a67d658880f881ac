// Row norms that read each element once. A sub-group takes a row, and each lane holds VECTORS
// vectors of it in registers. The program has the gradient if SUMS is defined.
//! types: float double half bfloat16
//! variant: WIDTH=2 LANES=8 SUB_GROUPS=8 MAPPING=3 VECTORS=2
//! variant: WIDTH=2 LANES=8 SUB_GROUPS=8 MAPPING=3 VECTORS=2 SUMS=7 ADDS=1
#include "runtime/sub_group.clh"

#define FOR_MY_VECTORS(v) \
  UNROLL                  \
  for (int v = 0; v < VECTORS; ++v)
#define HELD_COLUMNS (VECTORS * LANES * WIDTH)

INLINE index_t column_of(int v) { return (v * LANES + sub_group_lane()) * WIDTH; }

// Zeros from `length` on.
INLINE void load_row(packed_t* held, global const store_t* row, index_t length) {
  FOR_MY_VECTORS (v) held[v] = column_of(v) < length ? load_packed(row, column_of(v)) : (packed_t)0;
}

INLINE realv of_column(global const real* values, index_t offset, int v, index_t length,
                       real otherwise) {
  return values && column_of(v) < length ? load_realv(values, offset + column_of(v))
                                         : (realv)otherwise;
}

INLINE real sum_of_lanes(realv sums) {
  const split_t lanes = {sums};
  real sum = 0;
  UNROLL
  for (int lane = 0; lane < WIDTH; ++lane) sum += LANE(lanes, lane);
  return sum;
}

INLINE real mean_of_row(realv sums, index_t length, local real* board) {
  real sum = sum_of_lanes(sums);
  for (int span = LANES / 2; span > 0; span /= 2) {
    sub_group_offer(board, &sum, 1);
    sum += sub_group_take(board, &sum, 0, sub_group_lane() ^ span);
  }
  return sum / length;
}

#ifndef SUMS
kernel SUB_GROUP_KERNEL void normalize_held_rows(index_t rows, index_t length, index_t centres,
                                                 global const store_t* x, index_t x_offset,
                                                 global const real* factors, index_t factors_offset,
                                                 real epsilon, global const real* offsets,
                                                 index_t offsets_offset, global real* statistics,
                                                 index_t statistics_offset, global store_t* y,
                                                 index_t y_offset) {
  local real board[SUB_GROUP_BOARD(1)];
  const index_t row = get_group_id(0) * SUB_GROUPS + sub_group_index();
  const index_t columns = row < rows ? length : 0, start = min(row, rows) * length;
  packed_t held[VECTORS];
  load_row(held, x + x_offset + start, columns);
  realv sums = 0, squares = 0;
  FOR_MY_VECTORS (v) sums += unpack(held[v]);
  const real mean = mean_of_row(centres ? sums : (realv)0, length, board);
  FOR_MY_VECTORS (v) {
    const realv deviation = unpack(held[v]) - mean;
    if (column_of(v) < length) squares += deviation * deviation;
  }
  const real inverse = 1 / sqrt(mean_of_row(squares, length, board) + epsilon);
  if (row < rows && sub_group_lane() < 2) {
    statistics[statistics_offset + 2 * row + sub_group_lane()] = sub_group_lane() ? inverse : mean;
  }
  FOR_MY_VECTORS (v) {
    if (column_of(v) >= columns) continue;
    storev(y + y_offset + start, column_of(v),
           (unpack(held[v]) - mean) * inverse * of_column(factors, factors_offset, v, length, 1) +
               of_column(offsets, offsets_offset, v, length, 0));
  }
}

#else
// The bits of SUMS. With ADDS, dx has a residual.
#define SUMS_FOR_FACTORS 1
#define SUMS_FOR_OFFSETS 2
#define SUMS_OF_DX 4

// Adds up what the sub-groups have for each column, as the group's row of `parts`.
INLINE void store_part(const realv* sums, index_t length, local realv* shares, global real* parts) {
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR_MY_VECTORS (v) shares[(sub_group_index() * VECTORS + v) * LANES + sub_group_lane()] = sums[v];
  barrier(CLK_LOCAL_MEM_FENCE);
  for (index_t column = get_local_id(0); column < length; column += SUB_GROUP_ITEMS) {
    real total = 0;
    for (int i = 0; i < SUB_GROUPS; ++i) total += ((local real*)shares)[i * HELD_COLUMNS + column];
    parts[get_group_id(0) * length + column] = total;
  }
}

// The groups take turns at the rows.
kernel SUB_GROUP_KERNEL void normalize_held_rows_gradient(
    index_t rows, index_t length, index_t centres, global const store_t* x, index_t x_offset,
    global const real* factors, index_t factors_offset, global const real* statistics,
    index_t statistics_offset, global const store_t* dy, index_t dy_offset,
    global const store_t* residual, index_t residual_offset, global store_t* dx, index_t dx_offset,
    global real* factor_parts, index_t factor_parts_offset, global real* offset_parts,
    index_t offset_parts_offset, global real* dx_parts, index_t dx_parts_offset) {
  local real board[SUB_GROUP_BOARD(1)];
  local realv shares[SUMS ? VECTORS * SUB_GROUP_ITEMS : 1];
  realv for_factors[VECTORS], for_offsets[VECTORS], of_dx[VECTORS];
  FOR_MY_VECTORS (v) for_factors[v] = for_offsets[v] = of_dx[v] = 0;

  _Pragma("unroll 1") for (index_t first = get_group_id(0) * SUB_GROUPS; first < rows;
                           first += get_num_groups(0) * SUB_GROUPS) {
    const index_t row = min(first + sub_group_index(), rows - 1), start = row * length;
    const index_t columns = first + sub_group_index() < rows ? length : 0;
    packed_t inputs[VECTORS], gradients[VECTORS], addends[VECTORS];
    load_row(inputs, x + x_offset + start, columns);
    load_row(gradients, dy + dy_offset + start, columns);
    load_row(addends, residual + residual_offset + start, ADDS ? columns : 0);
    const real mean = statistics[statistics_offset + 2 * row];
    const real inverse = statistics[statistics_offset + 2 * row + 1];
#define NORMALIZED(v) ((unpack(inputs[v]) - mean) * inverse)
#define SLOPE(v) (unpack(gradients[v]) * of_column(factors, factors_offset, v, length, 1))

    realv slopes = 0, products = 0;
    FOR_MY_VECTORS (v) {
      if (column_of(v) >= columns) continue;
      slopes += SLOPE(v);
      products += SLOPE(v) * NORMALIZED(v);
      for_factors[v] += unpack(gradients[v]) * NORMALIZED(v);
      for_offsets[v] += unpack(gradients[v]);
    }
    const real drift = mean_of_row(centres ? slopes : (realv)0, length, board);
    const real stretch = mean_of_row(products, length, board);
    FOR_MY_VECTORS (v) {
      if (column_of(v) >= columns) continue;
      const realv value =
          (SLOPE(v) - drift - NORMALIZED(v) * stretch) * inverse + unpack(addends[v]);
      storev(dx + dx_offset + start, column_of(v), value);
      of_dx[v] += value;
    }
  }

  if (SUMS & SUMS_FOR_FACTORS) {
    store_part(for_factors, length, shares, factor_parts + factor_parts_offset);
  }
  if (SUMS & SUMS_FOR_OFFSETS) {
    store_part(for_offsets, length, shares, offset_parts + offset_parts_offset);
  }
  if (SUMS & SUMS_OF_DX) store_part(of_dx, length, shares, dx_parts + dx_parts_offset);
}
#endif
