//! types: float double half bfloat16
//! variant: WIDTH=2

// y[row] = the sum of x[table[k]] for k in [table[row], table[row + 1]).
// Each item takes WIDTH elements of a row.
kernel void sum_rows(index_t vectors, divisor_t length, global const int* table,
                     index_t table_offset, global const store_t* x, index_t x_offset,
                     global store_t* y, index_t y_offset) {
  if (get_global_id(0) >= vectors) return;
  table += table_offset;
  const index_t i = get_global_id(0) * WIDTH;
  index_t row = i;
  const index_t column = peel(&row, length);
  realv sum = 0;
  for (index_t k = table[row]; k < table[row + 1]; ++k) {
    sum += loadv(x + x_offset, table[k] * length.value + column);
  }
  storev(y + y_offset, i, sum);
}
