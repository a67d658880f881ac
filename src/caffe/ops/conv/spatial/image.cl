// Forward, and the data gradient. A tile's rows are pixels and its columns the result's channels.
// For each tap, the sub-group reads LANES channels of each of a *strip* of pixels, one channel into
// each lane, and then shuffles one channel after another to all lanes.
//
// With TAPS=1 the kernel is GEMM-like: the rows are any pixels, and the strip is what they read.
// Otherwise it is direct: the rows are neighbours on the innermost axis, STRIDE apart in the image,
// and one strip serves all TAPS taps of that axis, which lie STEP apart.
//! types: float double half bfloat16
//! variant: DIRECTION=0 AXES=2 PHASED=0 MAPPING=3 LANES=4 SUB_GROUPS=2 ROWS=2 VECTORS=1 WIDTH=2 TAPS=3 STRIDE=2 STEP=1

#include "ops/conv/spatial/tile.clh"

#define IS_DIRECT (TAPS > 1)
// How far the strip starts before the first row's first tap: a data gradient's taps go backwards.
#define LEAD (STEP < 0 ? (TAPS - 1) * -(STEP) : 0)
#define STRIP ((ROWS - 1) * STRIDE + (TAPS - 1) * (STEP < 0 ? -(STEP) : STEP) + 1)
#define SLOT(row, tap) (LEAD + (row)*STRIDE + (tap) * (STEP))

#define EACH_SLOT(s) \
  UNROLL             \
  for (int s = 0; s < STRIP; ++s)
// Some phases have fewer taps than others.
#define EACH_TAP(t)              \
  UNROLL                         \
  for (int t = 0; t < TAPS; ++t) \
    if (!PHASED || t < inner_taps(product))

// A shuffle is cheapest from a constant lane. Local memory does not care, and builds sooner.
#if MAPPING == MAPPING_LOCAL
#define UNROLL_LANES _Pragma("unroll 2")
#else
#define UNROLL_LANES UNROLL
#endif

INLINE int inner_taps(const product_t* product) { return IS_DIRECT ? product->taps[0].value : 1; }

// The pixels of a tile. Those from `count` on are not the tile's to store.
typedef struct {
  index_t first, count;
} rows_t;

// A direct kernel cuts each line of the innermost axis into `line_tiles` tiles.
INLINE rows_t rows_of(const geometry_t* g, index_t tile, divisor_t line_tiles) {
  if (!IS_DIRECT) return (rows_t){tile * ROWS, ROWS};
  const index_t line_size = g->axes[0].pixels.value, first = peel(&tile, line_tiles) * ROWS;
  return (rows_t){tile * line_size + first, line_size - first};
}

// Pixels past the end repeat the last.
INLINE void place_strip(const geometry_t* g, const product_t* product, index_t first,
                        place_t* strip) {
  EACH_SLOT(s) {
    strip[s] = pixel_place(g, product, min(first + (IS_DIRECT ? 0 : s), g->pixels - 1));
    if (IS_DIRECT) {
      strip[s].at[0] += s - LEAD;
      strip[s].offset += (s - LEAD) * g->axes[0].pitch;
    }
  }
}

INLINE void read_columns(global const real* filters, realv* columns) {
  EACH_VECTOR(v) columns[v] = sub_group_read_realv(filters + v * VECTOR_COLUMNS);
}

INLINE void add_to_row(realv* tile, int row, real value, const realv* columns) {
  EACH_VECTOR(v) tile[AT(row, v)] += value * columns[v];
}

// Adds the channels [channel, end) of the strip's `pixels`. The filters of neighbouring taps lie
// `tap_pitch` apart.
INLINE void add_strip(const product_t* product, global const store_t* const* pixels,
                      global const real* filters, index_t tap_pitch, index_t channel, index_t end,
                      local real* board, realv* tile) {
  realv columns[VECTORS];
  for (; channel + LANES <= end; channel += LANES) {
    real mine[STRIP];
    EACH_SLOT(s) mine[s] = sub_group_read(pixels[s] + channel);
    sub_group_offer(board, mine, STRIP);
    EACH_TAP(t) {
      UNROLL_LANES
      for (int lane = 0; lane < LANES; ++lane) {
        read_columns(filters + t * tap_pitch + channel * BLOCK + lane * BLOCK, columns);
        EACH_ROW(r) add_to_row(tile, r, sub_group_take(board, mine, SLOT(r, t), lane), columns);
      }
    }
  }
  // Too few for a block read: every lane loads each.
  for (; channel < end; ++channel) {
    EACH_TAP(t) {
      read_columns(filters + t * tap_pitch + channel * BLOCK, columns);
      EACH_ROW(r) add_to_row(tile, r, load(pixels[SLOT(r, t)], channel), columns);
    }
  }
}

typedef struct {
  global store_t* result;
  index_t gap;
  divisor_t channels;
  global real* sums;
  bool is_final;
} target_t;

// Finishes and stores vector `v` of each row. The block starts at `channel`, and its rows at
// `positions`, where -1 is no row. The epilogue of partial sums is empty.
INLINE void store_vector(const epilogue_t* epilogue, const target_t* target, index_t channel,
                         const index_t* positions, int v, const realv* tile) {
  const int column = column_of(v);
  const realv scale = epilogue_scale_at(epilogue, channel + column);
  const realv shift = epilogue_shift_at(epilogue, channel + column);
  realv values[ROWS];
  EACH_ROW(r) values[r] = tile[AT(r, v)] * scale + shift;
  if (epilogue->parts & EPILOGUE_RESIDUAL) {
    EACH_ROW(r) {
      if (positions[r] >= 0) values[r] += loadv(epilogue->residual + positions[r], column);
    }
  }
  if (epilogue->parts & EPILOGUE_ACTIVATION) {
    EACH_ROW(r) values[r] = epilogue_activate(epilogue, values[r], channel + column);
  }
  EACH_ROW(r) {
    if (positions[r] < 0) continue;
    if (target->is_final) {
      storev(target->result + past_gaps(positions[r], target->channels, target->gap), column,
             values[r]);
    } else {
      store_realv(target->sums + positions[r], column, values[r]);
    }
  }
}

// The grid is blocks by runs of SUB_GROUPS tiles by (phase, group, split). A split takes
// `split_channels` channels of every tap.
kernel SUB_GROUP_KERNEL void spatial_image(geometry_t geometry, divisor_t blocks,
                                           divisor_t tile_runs, divisor_t line_tiles, index_t depth,
                                           index_t split_channels, index_t zeros,
                                           global const store_t* image, index_t image_offset,
                                           global const real* packed, index_t packed_offset,
                                           OUTPUT_PARAMETERS) {
  local real board[SUB_GROUP_BOARD(STRIP)];
  const geometry_t* g = &geometry;
  index_t split = get_group_id(0);
  const index_t block = peel(&split, blocks);
  const rows_t rows =
      rows_of(g, peel(&split, tile_runs) * SUB_GROUPS + sub_group_index(), line_tiles);
  const index_t phase = peel(&split, g->phases), group = peel(&split, g->groups);
  const product_t product = product_at(g, group, phase);
  const index_t channels = g->channels.value;
  image += image_offset + gathered_start(g, &product);
  global const store_t* padding = (global const store_t*)(packed + packed_offset);
  global const real* filters =
      packed + packed_offset + zeros +
      ((group * g->phases.value + phase) * blocks.value + block) * depth * BLOCK;

  place_t strip[STRIP];
  place_strip(g, &product, rows.first, strip);
  realv tile[ROWS * VECTORS];
  EACH_ROW(r) EACH_VECTOR(v) tile[AT(r, v)] = 0;
  for (index_t entry = 0; entry < product.window; entry += inner_taps(&product) * channels) {
    const place_t tap = window_place(g, &product, entry);
    global const store_t* pixels[STRIP];
    EACH_SLOT(s) {
      pixels[s] = is_inside(g, strip + s, &tap) ? image + (strip[s].offset + tap.offset) : padding;
    }
    add_strip(&product, pixels, filters + entry * BLOCK, channels * BLOCK, split * split_channels,
              min((split + 1) * split_channels, channels), board, tile);
  }

  const index_t first_column = block * BLOCK;
  index_t positions[ROWS];
  EACH_ROW(r) {
    const index_t row = r < rows.count ? row_position(g, &product, rows.first + r) : -1;
    positions[r] = row < 0 ? -1 : row + first_column;
  }
  const epilogue_t epilogue = EPILOGUE;
  const target_t target = {result + result_offset, result_gap, result_channels,
                           sums + sums_offset + split * result_count, output == OUTPUT_FINAL};
  const index_t channel = first_channel(g, &product) + first_column;
  if (IS_WHOLE_BLOCK(g->dense_channels - first_column)) {
    EACH_VECTOR(v) store_vector(&epilogue, &target, channel, positions, v, tile);
  } else {
    EACH_VECTOR(v) {
      if (first_column + column_of(v) >= g->dense_channels) continue;
      store_vector(&epilogue, &target, channel, positions, v, tile);
    }
  }
}
