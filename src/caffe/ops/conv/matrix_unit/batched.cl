// Many matrix products of one size, on a unit of unit.clh. A work-group takes a tile of one result.
// The host defines ROWS_ACROSS if A is transposed, and COLUMNS_ACROSS if B is not.
//! types: half
//! variant: UNIT=6 EMULATED=1 WAVE=32 ROWS=32 COLUMNS=32 WAVES_DOWN=1 WAVES_ACROSS=2 ROWS_ACROSS=0 COLUMNS_ACROSS=1 ROWS_RUN=8 COLUMNS_RUN=1 WIDTH=1

#include "ops/conv/matrix_unit/unit.clh"

typedef struct {
  index_t offset;
} place_t;

typedef struct {
  global const store_t* a;
  global const store_t* b;
  index_t m, n, k;
} source_t;

INLINE bool lies_across(int side) { return side == ROW_SIDE ? ROWS_ACROSS : COLUMNS_ACROSS; }

INLINE global const store_t* data_of(const source_t* s, int side) {
  return side == ROW_SIDE ? s->a : s->b;
}

INLINE index_t count_lines(const source_t* s, int side) { return side == ROW_SIDE ? s->m : s->n; }

INLINE place_t place_of_line(const source_t* s, int side, index_t line) {
  return (place_t){lies_across(side) ? line : line * s->k};
}

INLINE place_t place_of_depth(const source_t* s, int side, index_t depth) {
  return (place_t){lies_across(side) ? depth * count_lines(s, side) : depth};
}

INLINE bool has_element(const source_t* s, int side, const place_t* line, const place_t* depth) {
  return true;
}

// It builds on the functions above.
#include "ops/conv/matrix_unit/tile.clh"

kernel UNIT_KERNEL void matrix_unit_products(index_t m, index_t n, index_t k, divisor_t row_tiles,
                                             divisor_t column_tiles, global const store_t* a,
                                             index_t a_offset, global const store_t* b,
                                             index_t b_offset, global store_t* c,
                                             index_t c_offset) {
  local uint4 vectors[LOCAL_WORDS / 4];
  index_t matrix = get_group_id(0);
  const index_t first_column = peel(&matrix, column_tiles) * COLUMNS;
  const index_t first_row = peel(&matrix, row_tiles) * ROWS;
  const source_t source = {a + a_offset + matrix * m * k, b + b_offset + matrix * k * n, m, n, k};
  totals_t totals;
  multiply_tile(&source, first_row, first_column, 0, k, (local uint*)vectors, totals);

  c += c_offset + matrix * m * n;
  const index_t column = first_column + my_column();
  EACH(band, BANDS) {
    publish_band(totals, band, (local float*)vectors);
    EACH_TURN(turn) {
      const index_t row = first_row + band * BAND_ROWS + my_row(turn);
      if (row >= m || column >= n) continue;
      storev(c, row * n + column, sums_in_band((local float*)vectors, my_row(turn)));
    }
  }
}
