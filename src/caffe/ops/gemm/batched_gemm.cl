// Many matrix products of one size. A group takes a tile of one result.
//! types: float double half bfloat16
//! variant: SIDE=8
#include "ops/gemm/tile_product.clh"

kernel GROUP_SIZE(ITEMS, 1, 1) void batched_gemm(index_t m, index_t n, index_t k,
                                                 index_t transposes_a, index_t transposes_b,
                                                 divisor_t row_tiles, divisor_t column_tiles,
                                                 global const store_t* a, index_t a_offset,
                                                 global const store_t* b, index_t b_offset,
                                                 global store_t* c, index_t c_offset) {
  local real scratch[PRODUCT_SCRATCH];
  index_t matrix = get_group_id(0);
  const index_t column = peel(&matrix, column_tiles) * TILE, row = peel(&matrix, row_tiles) * TILE;
  const index_t row_step = transposes_a ? 1 : k, column_step = transposes_b ? k : 1;
  const factor_t left = {a + a_offset + matrix * m * k + row * row_step, m - row, row_step,
                         transposes_a ? m : 1};
  const factor_t right = {b + b_offset + matrix * k * n + column * column_step, n - column,
                          column_step, transposes_b ? 1 : n};
  real sums[SHARE][SHARE];
  multiply_tiles(left, right, k, scratch, sums);
  c += c_offset + (matrix * m + row) * n + column;
  FOR_MY_SUMS (i, j) {
    if (my_row(i) < left.lines && my_column(j) < right.lines) {
      store(c, my_row(i) * n + my_column(j), sums[i][j]);
    }
  }
}
