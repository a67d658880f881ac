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

typedef union {
  PASTE(REAL_NAME, LANES) all;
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

INLINE void gather_strip(const geometry_t* g, global const store_t* image, const places_t* outer,
                         place_t depth, strip_t* strip) {
  int_lanes inside = -1;
  EACH_AXIS(a) {
    const int_lanes at = outer->at[a].all + depth.at[a];
    inside &= (at >= 0) & (at < g->axes[a].extent);
  }
  // Lanes in the padding read element 0, and drop it.
  int_strip_t offsets;
  offsets.all = (outer->offset.all + depth.offset) & inside;
  strip_t values;
  UNROLL
  for (int lane = 0; lane < LANES; ++lane) {
    values.lane[lane] = load(image, offsets.lane[lane]);
  }
#if STORE_TYPE == TYPE_DOUBLE
  strip->all = as_double8(as_long8(values.all) & convert_long8(inside));
#else
  strip->all = as_float16(as_int16(values.all) & inside);
#endif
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

  places_t outer;
  for (int lane = 0; lane < LANES; ++lane) {
    const place_t place = gathered_outer_place(g, &product, first_lane + min(lane, lanes - 1));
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
    for (int k = 0; k < depths; ++k) {
      gather_strip(g, image, &outer, gathered_depth_place(g, &product, start + k), &strips[k]);
      offsets[k] = dense_depth_offset(g, &product, start + k);
    }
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
