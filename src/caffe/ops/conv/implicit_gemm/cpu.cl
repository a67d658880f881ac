// The implicit GEMM for CPU devices. A *strip* is LANES outer indices of the gathered operand, as
// one vector, and a *panel* is PANEL of the dense one, which are broadcast; their sums stay in
// registers. A work-item takes up to STRIPS strips by PANELS panels. It copies CHUNK depths of each
// at a time into private memory, where they lie close together whatever the tensors' pitches are.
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
#define STRIPS 4
#define CHUNK 96

#define EACH_OF_FOUR(i) \
  UNROLL                \
  for (int i = 0; i < 4; ++i)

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

INLINE void store_quad(global store_t* result, quad_t values) {
#if STORE_BYTES == 2
  vstore4((ushort4)(narrow(values.x), narrow(values.y), narrow(values.z), narrow(values.w)), 0,
          result);
#else
  vstore4(values, 0, result);
#endif
}

INLINE void transpose(quad_t* rows) {
  const PASTE(REAL_NAME, 16) square = (PASTE(REAL_NAME, 16))(rows[0], rows[1], rows[2], rows[3]);
  rows[0] = square.s048c;
  rows[1] = square.s159d;
  rows[2] = square.s26ae;
  rows[3] = square.s37bf;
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
    quad_t square[4];
    EACH_OF_FOUR(i) square[i] = load_quad(image, offsets->lane[4 * q + i]);
    transpose(square);
    EACH_OF_FOUR(i) strips[i].quad[q] = square[i];
  }
}

INLINE bool has_lanes_in_quads(const geometry_t* g) {
  return DIRECTION == WEIGHT_GRADIENT && g->channels.value % 4 == 0;
}

// The depths from `depth` on that are neighbouring channels of one tap; at most `most`.
INLINE int run_length(const geometry_t* g, index_t depth, int most) {
  return DIRECTION == WEIGHT_GRADIENT ? 1
                                      : min(most, g->channels.value - peel(&depth, g->channels));
}

// Gathers `depths` depths from `start` on, for each of `strips` strips, and finds those depths in
// the dense operand.
INLINE void gather_chunk(const geometry_t* g, const product_t* product, global const store_t* image,
                         const places_t* outers, int strips, index_t start, int depths,
                         strip_t chunks[STRIPS][CHUNK], index_t* dense_offsets) {
  for (int k = 0; k < depths;) {
    const int run = run_length(g, start + k, depths - k);
    const index_t dense_offset = dense_depth_offset(g, product, start + k);
    for (int i = 0; i < run; ++i) {
      dense_offsets[k + i] = dense_offset + i * (DIRECTION == FORWARD ? 1 : g->filter_size);
    }
    const place_t depth = gathered_depth_place(g, product, start + k);
    for (int s = 0; s < strips; ++s) {
      const int_strip_t offsets = locate(g, outers + s, depth);
      int i = 0;
      for (; i + 4 <= run; i += 4) gather_transposed(image + i, &offsets, chunks[s] + k + i);
      if (has_lanes_in_quads(g)) {
        gather_quads(image, &offsets, chunks[s] + k);
      } else {
        for (; i < run; ++i) gather_lanes(image + i, &offsets, chunks[s] + k + i);
      }
    }
    k += run;
  }
}

// A chunk of one panel, in the order that the dense operand has.
typedef union {
  quad_t quad[CHUNK * 2];
  real element[CHUNK * 8];
} panel_t;
#define PANEL_INDEX(line, k) (DIRECTION == FORWARD ? (line)*CHUNK + (k) : (k)*8 + (line))

// Copies the dense outer indices from `first` on. Those past the end repeat the last.
INLINE void copy_panel(const geometry_t* g, global const store_t* dense, index_t first,
                       const index_t* offsets, int depths, panel_t* panel) {
  if (DIRECTION != FORWARD && first + 8 <= g->dense_channels) {
    for (int k = 0; k < depths; ++k) {
      panel->quad[2 * k] = load_quad(dense + first + offsets[k], 0);
      panel->quad[2 * k + 1] = load_quad(dense + first + offsets[k], 4);
    }
    return;
  }
  for (int j = 0; j < PANEL; ++j) {
    global const store_t* line =
        dense + dense_outer_offset(g, min(first + j, g->dense_channels - 1));
    for (int k = 0; k < depths; ++k) {
      panel->element[PANEL_INDEX(j, k)] =
          load(line, DIRECTION == FORWARD ? offsets[0] + k : offsets[k]);
    }
  }
}

INLINE void multiply(const strip_t* chunk, const panel_t* panel, int depths, strip_t* totals) {
  strip_t sums[PANEL];
  UNROLL
  for (int j = 0; j < PANEL; ++j) sums[j].all = 0;
#pragma unroll 2
  for (int k = 0; k < depths; ++k) {
    UNROLL
    for (int j = 0; j < PANEL; ++j) sums[j].all += chunk[k].all * panel->element[PANEL_INDEX(j, k)];
  }
  UNROLL
  for (int j = 0; j < PANEL; ++j) totals[j].all += sums[j].all;
}

// apply_epilogue for four channels at any alignment. Left to vectorise the scalar one, a compiler
// makes masked loads of the absent terms, and each of those costs some processors 100 cycles.
INLINE quad_t finish_quad(const epilogue_t* e, quad_t value, index_t channel, index_t position) {
  if (e->parts & EPILOGUE_SCALE) value *= vload4(0, e->scale + channel);
  if (e->parts & EPILOGUE_SHIFT) value += vload4(0, e->shift + channel);
  if (e->parts & EPILOGUE_RESIDUAL) value += load_quad(e->residual, position);
  if (!(e->parts & EPILOGUE_ACTIVATION)) return value;
  return (quad_t)(epilogue_activate(e, value.x, channel),
                  epilogue_activate(e, value.y, channel + 1),
                  epilogue_activate(e, value.z, channel + 2),
                  epilogue_activate(e, value.w, channel + 3));
}

// Finishes and stores the pixels in quad `q` of the lanes. `positions` are where their lines start
// in a dense result, or -1 for no pixel, and `targets` where they start in `result`.
INLINE void store_pixels(const epilogue_t* e, const strip_t* totals, int q, int lines,
                         index_t channel, const index_t* positions, const index_t* targets,
                         global store_t* result) {
  int line = 0;
  for (; line + 4 <= lines; line += 4) {
    quad_t square[4];
    EACH_OF_FOUR(i) square[i] = totals[line + i].quad[q];
    transpose(square);
    EACH_OF_FOUR(i) {
      if (positions[i] < 0) continue;
      store_quad(result + targets[i] + line,
                 finish_quad(e, square[i], channel + line, positions[i] + line));
    }
  }
  for (; line < lines; ++line) {
    for (int i = 0; i < 4; ++i) {
      if (positions[i] < 0) continue;
      store(result, targets[i] + line,
            apply_epilogue(e, totals[line].lane[4 * q + i], channel + line, positions[i] + line));
    }
  }
}

// Stores a strip, or its first `lanes` if those are fewer.
INLINE void store_sums(const strip_t* strip, int lanes, bool adds, global real* sums) {
  if (lanes < LANES) {
    for (int i = 0; i < lanes; ++i) sums[i] = strip->lane[i] + (adds ? sums[i] : 0);
  } else if (adds) {
    PASTE(vstore, LANES)(strip->all + PASTE(vload, LANES)(0, sums), 0, sums);
  } else {
    PASTE(vstore, LANES)(strip->all, 0, sums);
  }
}

// Lanes past the end repeat the first.
INLINE void find_places(const geometry_t* g, const product_t* product, index_t first_lane,
                        places_t* places) {
  for (int lane = 0; lane < LANES; ++lane) {
    const index_t outer = first_lane + (first_lane + lane < gathered_extent(g) ? lane : 0);
    const place_t place = gathered_outer_place(g, product, outer);
    places->offset.lane[lane] = place.offset;
    EACH_AXIS(a) places->at[a].lane[lane] = place.at[a];
  }
}

// The grid is blocks of strips by blocks of panels by (phase, group, split).
kernel GROUP_SIZE(1, 1, 1) void cpu_implicit_gemm(geometry_t geometry, index_t block_strips,
                                                  index_t block_lines, index_t split_depth,
                                                  global const store_t* image, index_t image_offset,
                                                  global const store_t* dense, index_t dense_offset,
                                                  OUTPUT_PARAMETERS) {
  const geometry_t* g = &geometry;
  index_t split = get_global_id(2);
  const index_t phase = peel(&split, g->phases), group = peel(&split, g->groups);
  const product_t product = product_at(g, group, phase);
  const index_t first_lane = get_global_id(0) * block_strips * LANES;
  const index_t first_line = get_global_id(1) * block_lines;
  const int lanes = min(block_strips * LANES, gathered_extent(g) - first_lane);
  const int lines = min(block_lines, g->dense_channels - first_line);
  const int strips = (lanes + LANES - 1) / LANES;
  image += image_offset + gathered_start(g, &product);
  dense += dense_offset + dense_start(g, &product);

  places_t outers[STRIPS];
  strip_t totals[STRIPS][PANELS * PANEL];
  for (int s = 0; s < strips; ++s) {
    find_places(g, &product, first_lane + s * LANES, outers + s);
    for (int line = 0; line < block_lines; ++line) totals[s][line].all = 0;
  }

  const index_t end = min((split + 1) * split_depth, depth_extent(g, &product));
  for (index_t start = split * split_depth; start < end; start += CHUNK) {
    strip_t chunks[STRIPS][CHUNK];
    index_t offsets[CHUNK];
    const int depths = min(CHUNK, end - start);
    gather_chunk(g, &product, image, outers, strips, start, depths, chunks, offsets);
    for (int line = 0; line < lines; line += PANEL) {
      panel_t panel;
      copy_panel(g, dense, first_line + line, offsets, depths, &panel);
      for (int s = 0; s < strips; ++s) multiply(chunks[s], &panel, depths, totals[s] + line);
    }
  }

#if DIRECTION == WEIGHT_GRADIENT
  sums += sums_offset + split * result_count + first_lane;
  for (int line = 0; line < lines; ++line) {
    global real* row = sums + row_position(g, &product, first_line + line);
    for (int s = 0; s < strips; ++s) {
      store_sums(totals[s] + line, lanes - s * LANES, output == OUTPUT_ADDED_SUMS, row + s * LANES);
    }
  }
#else
  const epilogue_t epilogue = EPILOGUE;
  const index_t channel = first_channel(g, &product) + first_line;
  for (int lane = 0; lane < lanes; lane += 4) {
    index_t positions[4], targets[4];
    for (int i = 0; i < 4; ++i) {
      const index_t row = row_position(g, &product, first_lane + lane + i);
      positions[i] = row < 0 ? -1 : row + first_line;
      targets[i] = past_gaps(max(row, 0), result_channels, result_gap) + first_line;
    }
    store_pixels(&epilogue, totals[lane / LANES], lane % LANES / 4, lines, channel, positions,
                 targets, result + result_offset);
  }
#endif
}
