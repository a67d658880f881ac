// The implicit GEMM for CPU devices. A work-item takes LANES outer indices of the gathered operand,
// which lie along its vectors, by PANELS * PANEL of the dense one, which it broadcasts. It gathers
// CHUNK depths at a time into private memory, and multiplies them by one panel after another.
//! types: float double half bfloat16
//! variant: DIRECTION=0 AXES=2 PHASED=0
//! variant: DIRECTION=1 AXES=3 PHASED=1
//! variant: DIRECTION=2 AXES=2 PHASED=0

#include "ops/conv/implicit_gemm/geometry.clh"

// A panel's sums are twelve registers of 256 bits.
#if STORE_TYPE == TYPE_DOUBLE
#define LANES 8
#else
#define LANES 16
#endif
#define PANEL 6
#define PANELS 22
#define CHUNK 96

typedef PASTE(REAL_NAME, 4) quad_t;
typedef union {
  PASTE(REAL_NAME, LANES) all;
  quad_t quad[LANES / 4];
  real lane[LANES];
} strip_t;

typedef PASTE(int, LANES) int_lanes;
typedef union {
  int_lanes all;
  int lane[LANES];
} int_strip_t;

// A place_t in each lane.
typedef struct {
  int_strip_t offset;
  int_strip_t at[AXES];
} places_t;

// Where each lane reads at one depth, or -1 in the padding.
INLINE int_strip_t locate(const geometry_t* g, const places_t* outer, place_t depth) {
  int_strip_t offsets;
  offsets.all = outer->offset.all + depth.offset;
  EACH_AXIS(a) {
    const int_lanes at = outer->at[a].all + depth.at[a];
    offsets.all |= (at < 0) | (at >= g->axes[a].extent);
  }
  return offsets;
}

INLINE quad_t load_quad(global const store_t* image, index_t offset) {
  if (offset < 0) return 0;
#if STORE_BYTES == 2
  image += offset;
  return (quad_t)(load(image, 0), load(image, 1), load(image, 2), load(image, 3));
#else
  return vload4(0, image + offset);
#endif
}

INLINE void gather_lanes(global const store_t* image, const int_strip_t* offsets, strip_t* strip) {
  for (int lane = 0; lane < LANES; ++lane) {
    strip->lane[lane] = offsets->lane[lane] < 0 ? 0 : load(image, offsets->lane[lane]);
  }
}

// For lanes that lie side by side in the image, four at a time.
INLINE void gather_quads(global const store_t* image, const int_strip_t* offsets, strip_t* strip) {
  UNROLL
  for (int q = 0; q < LANES / 4; ++q) strip->quad[q] = load_quad(image, offsets->lane[4 * q]);
}

// Makes four strips from four neighbouring channels.
INLINE void gather_transposed(global const store_t* image, const int_strip_t* offsets,
                              strip_t* strips) {
  UNROLL
  for (int q = 0; q < LANES / 4; ++q) {
    const int* at = offsets->lane + 4 * q;
    const PASTE(REAL_NAME, 16) square =
        (PASTE(REAL_NAME, 16))(load_quad(image, at[0]), load_quad(image, at[1]),
                               load_quad(image, at[2]), load_quad(image, at[3]));
    strips[0].quad[q] = square.s048c;
    strips[1].quad[q] = square.s159d;
    strips[2].quad[q] = square.s26ae;
    strips[3].quad[q] = square.s37bf;
  }
}

INLINE bool has_lanes_in_quads(const geometry_t* g) {
  return DIRECTION == WEIGHT_GRADIENT && g->channels.value % 4 == 0;
}

// Gathers the strips of `count` depths from `start` on, and finds those in the dense operand.
INLINE void gather_chunk(const geometry_t* g, const product_t* product, global const store_t* image,
                         const places_t* outer, index_t start, int count, strip_t* strips,
                         index_t* dense_offsets) {
  for (int k = 0; k < count;) {
    index_t depth = start + k;
    const int_strip_t offsets = locate(g, outer, gathered_depth_place(g, product, depth));
    const index_t dense_offset = dense_depth_offset(g, product, depth);
    // The depths up to the end of a tap are neighbouring channels.
    const int run = DIRECTION == WEIGHT_GRADIENT
                        ? 1
                        : min(count - k, g->channels.value - peel(&depth, g->channels));
    for (int i = 0; i < run; ++i) {
      dense_offsets[k + i] = dense_offset + i * (DIRECTION == FORWARD ? 1 : g->filter_size);
    }
    int i = 0;
    for (; i + 4 <= run; i += 4) gather_transposed(image + i, &offsets, strips + k + i);
    if (has_lanes_in_quads(g)) {
      gather_quads(image, &offsets, strips + k);
    } else {
      for (; i < run; ++i) gather_lanes(image + i, &offsets, strips + k + i);
    }
    k += run;
  }
}

// Adds to the totals of the dense outer indices from `first` on. Those past the end repeat the
// last.
INLINE void multiply_panel(const geometry_t* g, global const store_t* dense, index_t first,
                           const strip_t* strips, const index_t* offsets, int depths,
                           strip_t* totals) {
  global const store_t* lines[PANEL];
  strip_t sums[PANEL];
  UNROLL
  for (int j = 0; j < PANEL; ++j) {
    lines[j] = dense + dense_outer_offset(g, min(first + j, g->dense_channels - 1));
    sums[j].all = 0;
  }
  for (int k = 0; k < depths; ++k) {
    UNROLL
    for (int j = 0; j < PANEL; ++j) sums[j].all += strips[k].all * load(lines[j], offsets[k]);
  }
  UNROLL
  for (int j = 0; j < PANEL; ++j) totals[j].all += sums[j].all;
}

// The grid is strips by blocks of panels by (phase, group, split).
kernel GROUP_SIZE(1, 1, 1) void cpu_implicit_gemm(geometry_t geometry, index_t block_size,
                                                  index_t split_depth, global const store_t* image,
                                                  index_t image_offset, global const store_t* dense,
                                                  index_t dense_offset, OUTPUT_PARAMETERS) {
  const geometry_t* g = &geometry;
  index_t split = get_global_id(2);
  const index_t phase = peel(&split, g->phases), group = peel(&split, g->groups);
  const product_t product = product_at(g, group, phase);
  const index_t first_lane = get_global_id(0) * LANES, first_line = get_global_id(1) * block_size;
  const int lanes = min(LANES, gathered_extent(g) - first_lane);
  const int lines = min(block_size, g->dense_channels - first_line);
  image += image_offset + gathered_start(g, &product);
  dense += dense_offset + dense_start(g, &product);

  // Lanes past the end repeat the first.
  places_t outer;
  for (int lane = 0; lane < LANES; ++lane) {
    const place_t place = gathered_outer_place(g, &product, first_lane + (lane < lanes ? lane : 0));
    outer.offset.lane[lane] = place.offset;
    EACH_AXIS(a) outer.at[a].lane[lane] = place.at[a];
  }

  strip_t totals[PANELS * PANEL];
  for (int line = 0; line < lines + PANEL - 1 && line < PANELS * PANEL; ++line)
    totals[line].all = 0;
  const index_t end = min((split + 1) * split_depth, depth_extent(g, &product));
  for (index_t start = split * split_depth; start < end; start += CHUNK) {
    strip_t strips[CHUNK];
    index_t offsets[CHUNK];
    const int depths = min(CHUNK, end - start);
    gather_chunk(g, &product, image, &outer, start, depths, strips, offsets);
    for (int line = 0; line < lines; line += PANEL) {
      multiply_panel(g, dense, first_line + line, strips, offsets, depths, totals + line);
    }
  }

#if DIRECTION == WEIGHT_GRADIENT
  sums += sums_offset + split * result_count + first_lane;
  for (int line = 0; line < lines; ++line) {
    global real* row = sums + row_position(g, &product, first_line + line);
    for (int lane = 0; lane < lanes; ++lane) {
      row[lane] = totals[line].lane[lane] + (output == OUTPUT_ADDED_SUMS ? row[lane] : 0);
    }
  }
#else
  const epilogue_t epilogue = EPILOGUE;
  const index_t channel = first_channel(g, &product) + first_line;
  for (int lane = 0; lane < lanes; ++lane) {
    const index_t row = row_position(g, &product, first_lane + lane);
    if (row < 0) continue;
    const index_t target = result_offset + past_gaps(row, result_channels, result_gap) + first_line;
    for (int line = 0; line < lines; ++line) {
      const index_t position = row + first_line + line;
      store(result, target + line,
            apply_epilogue(&epilogue, totals[line].lane[lane], channel + line, position));
    }
  }
#endif
}
