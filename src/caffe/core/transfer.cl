// Copies between a 16-bit type and float, or within one type, in order or transposed.
// FROM_REAL or TO_REAL says that that side holds `real` and not store_t.
//! types: float double half bfloat16
//! variant: FROM_REAL=1 TO_REAL=0 WIDTH=1
//! variant: FROM_REAL=0 TO_REAL=1 WIDTH=2

#if FROM_REAL
typedef real from_t;
#define load_from load_realv
#else
typedef store_t from_t;
#define load_from loadv
#endif

#if TO_REAL
typedef real to_t;
#define store_to store_realv
#else
typedef store_t to_t;
#define store_to storev
#endif

#if WIDTH == 1
#define TILE 32

// Turns matrices of rows x columns into columns x rows. A group takes one tile.
kernel void transpose_tiles(index_t rows, index_t columns, divisor_t row_tiles,
                            divisor_t column_tiles, global const from_t* from, index_t from_offset,
                            global to_t* to, index_t to_offset) {
  local real tile[TILE][TILE + 1];
  index_t matrix = get_group_id(0);
  const index_t column = peel(&matrix, column_tiles) * TILE, row = peel(&matrix, row_tiles) * TILE;
  from += from_offset + matrix * rows * columns;
  to += to_offset + matrix * rows * columns;
  for (int i = get_local_id(0); i < TILE * TILE; i += get_local_size(0)) {
    const int r = i / TILE, c = i % TILE;
    if (row + r < rows && column + c < columns) {
      tile[r][c] = load_from(from, (row + r) * columns + column + c);
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int i = get_local_id(0); i < TILE * TILE; i += get_local_size(0)) {
    const int c = i / TILE, r = i % TILE;
    if (row + r < rows && column + c < columns)
      store_to(to, (column + c) * rows + row + r, tile[r][c]);
  }
}

// The same for matrices too narrow to fill a tile. An item takes LINES lines across the narrow
// side, each of `narrow_side` elements, which lie `*_step` apart, while lines lie `*_pitch` apart.
#define LINES 4
kernel void transpose_narrow(index_t lines, divisor_t wide, index_t narrow_side, index_t from_step,
                             index_t from_pitch, index_t to_step, index_t to_pitch,
                             global const from_t* restrict from, index_t from_offset,
                             global to_t* restrict to, index_t to_offset) {
  const index_t first = (get_global_id(0) - get_local_id(0)) * LINES + get_local_id(0);
  index_t sources[LINES], targets[LINES];
  UNROLL
  for (int l = 0; l < LINES; ++l) {
    index_t matrix = min(first + l * (index_t)get_local_size(0), lines - 1);
    const index_t line = peel(&matrix, wide), start = matrix * wide.value * narrow_side;
    sources[l] = from_offset + start + line * from_pitch;
    targets[l] = to_offset + start + line * to_pitch;
  }
  _Pragma("unroll 3") for (index_t i = 0; i < narrow_side; ++i) {
    real values[LINES];  // All under way at once.
    UNROLL
    for (int l = 0; l < LINES; ++l) values[l] = load_from(from, sources[l] + i * from_step);
    UNROLL
    for (int l = 0; l < LINES; ++l) {
      if (first + l * get_local_size(0) < lines) store_to(to, targets[l] + i * to_step, values[l]);
    }
  }
}
#endif

kernel void copy_elements(index_t vectors, global const from_t* from, index_t from_offset,
                          global to_t* to, index_t to_offset) {
  const index_t i = get_global_id(0);
  if (i < vectors) store_to(to + to_offset, i * WIDTH, load_from(from + from_offset, i * WIDTH));
}
