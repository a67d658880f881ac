// Each item takes WIDTH elements of the result.
//! types: float double half bfloat16
//! variant: WIDTH=2

#define FOR_TAPS(tap, table, output) \
  for (index_t tap = (table)[output], tap##_end = (table)[(output) + 1]; tap < tap##_end; tap += 2)

kernel void apply_taps(index_t vectors, divisor_t rows, divisor_t columns, divisor_t inner,
                       index_t x_rows, index_t x_columns, global const real* row_table,
                       index_t row_table_offset, global const real* column_table,
                       index_t column_table_offset, global const store_t* x, index_t x_offset,
                       global store_t* y, index_t y_offset) {
  if (get_global_id(0) >= vectors) return;
  const index_t element = get_global_id(0) * WIDTH;
  index_t image = element;
  const index_t i = peel(&image, inner), column = peel(&image, columns), row = peel(&image, rows);
  row_table += row_table_offset;
  column_table += column_table_offset;
  realv sum = 0;
  FOR_TAPS (r, row_table, row) {
    const index_t line = (image * x_rows + (index_t)row_table[r]) * x_columns;
    FOR_TAPS (c, column_table, column) {
      sum += row_table[r + 1] * column_table[c + 1] *
             loadv(x + x_offset, (line + (index_t)column_table[c]) * inner.value + i);
    }
  }
  storev(y + y_offset, element, sum);
}
