// Many matrix products of one size, on a matrix unit. A group of 2 x 2 warps takes a tile of one
// result, and copies its operands through a ring of STAGES. The _CHUNKS macros say whose rows are
// whole chunks of 16 bytes.
//! types: half bfloat16
//! variant: UNIT=0 BLOCKS=2 TURNS_A=1 TURNS_B=0 A_CHUNKS=1 B_CHUNKS=0 C_CHUNKS=1
//! ptx: sm_80 bfloat16 UNIT=1 BLOCKS=4 TURNS_A=1 TURNS_B=0 A_CHUNKS=1 B_CHUNKS=0 C_CHUNKS=1
#define WARPS 4
#define SIDE (2 * WARP_ROWS)
#define DEPTH 32
#define WIDEST WARP_ROWS
#define LARGEST_TILE (SIDE * DEPTH)
#include "ops/gemm/warp/tiles.clh"

#define STAGES (BLOCKS > 2 ? 2 : 4)
// An operand's tile in either direction fits this.
#define OPERAND_BYTES (SIDE * PITCH_OF(DEPTH))
#define RING_BYTES (STAGES * 2 * OPERAND_BYTES)

// A or B, from the group's first line on.
typedef struct {
  matrix_t matrix;
  bool by_depth, has_chunks;
  local char* ring;
} operand_t;

INLINE operand_t operand_of(global const store_t* start, index_t lines, index_t depth,
                            index_t first, bool by_depth, bool has_chunks, local char* ring) {
  const index_t columns = by_depth ? lines : depth;
  const matrix_t whole = {(global store_t*)start, columns, by_depth ? depth : lines, columns};
  return (operand_t){matrix_from(whole, by_depth ? 0 : first, by_depth ? first : 0), by_depth,
                     has_chunks, ring};
}

INLINE tile_t tile_of_step(operand_t x, uint step, int line, int depth) {
  const tile_t tile = {x.ring + step % STAGES * OPERAND_BYTES, PITCH_OF(x.by_depth ? SIDE : DEPTH)};
  return x.by_depth ? tile_from(tile, depth, line) : tile_from(tile, line, depth);
}

INLINE void fetch_operand(operand_t x, int step) {
  const index_t depth = step * DEPTH;
  fetch_tile(tile_of_step(x, step, 0, 0), x.by_depth ? DEPTH : SIDE, x.by_depth ? SIDE : DEPTH,
             matrix_from(x.matrix, x.by_depth ? depth : 0, x.by_depth ? 0 : depth), x.has_chunks);
}

INLINE void fetch_step(operand_t left, operand_t right, int step, int steps) {
  if (step < steps) {
    fetch_operand(left, step);
    fetch_operand(right, step);
  }
  commit_copies();
}

kernel GROUP_SIZE(ITEMS, 1, 1) void batched_gemm_by_warps(index_t m, index_t n, index_t k,
                                                          divisor_t row_tiles,
                                                          divisor_t column_tiles,
                                                          global const store_t* a, index_t a_offset,
                                                          global const store_t* b, index_t b_offset,
                                                          global store_t* c, index_t c_offset) {
  local char memory[RING_BYTES + BOARD_BYTES] __attribute__((aligned(16)));
  local uint* const board = (local uint*)(memory + RING_BYTES);
  index_t matrix = get_group_id(0);
  const index_t column = peel(&matrix, column_tiles) * SIDE, row = peel(&matrix, row_tiles) * SIDE;
  const operand_t left =
      operand_of(a + a_offset + matrix * m * k, m, k, row, TURNS_A, A_CHUNKS, memory);
  const operand_t right = operand_of(b + b_offset + matrix * k * n, n, k, column, !TURNS_B,
                                     B_CHUNKS, memory + RING_BYTES / 2);
  const int own_row = warp_id() / 2 * WARP_ROWS, own_column = warp_id() % 2 * WARP_ROWS;
  const int steps = (k + DEPTH - 1) / DEPTH;

  float sums[SUMS_OF(WARP_ROWS)];
  clear_sums(sums, WARP_ROWS);
  for (int step = 0; step < STAGES - 1; ++step) fetch_step(left, right, step, steps);
  _Pragma("unroll 1") for (int step = 0; step < steps; ++step) {
    await_copies(STAGES - 2);
    barrier(CLK_LOCAL_MEM_FENCE);
    fetch_step(left, right, step + STAGES - 1, steps);
    UNROLL_ON_UNIT
    for (int depth = 0; depth < DEPTH; depth += 16) {
      uint factor[WORDS_OF(16)];
      load_factor(factor, 16, tile_of_step(left, step, own_row, depth), TURNS_A, board);
      multiply_add(sums, WARP_ROWS, factor, 16, tile_of_step(right, step, own_column, depth),
                   !TURNS_B, board);
    }
  }

  const tile_t staged = {memory, PITCH_OF(SIDE)};
  barrier(CLK_LOCAL_MEM_FENCE);
  stage_sums(tile_from(staged, own_row, own_column), sums, WARP_ROWS);
  barrier(CLK_LOCAL_MEM_FENCE);
  const matrix_t result = {c + c_offset + matrix * m * n, n, m, n};
  store_tile(matrix_from(result, row, column), SIDE, SIDE, staged, C_CHUNKS);
}
