// A work-group of GROUP items has teams of TEAM, and each team a line, which it reads in vectors.
// WIDTH is 1 unless the lines are rows.
//! types: float double half bfloat16
//! variant: WIDTH=2 TEAM=8 GROUP=64
#include "ops/reduce/lines.clh"
#include "ops/softmax/exponential.clh"

// The loads that an item has on their way at once.
#define DEPTH (TEAM > 32 && WIDTH * STORE_BYTES < 16 ? 8 : 4)

typedef struct {
  index_t line;
  index_t start;
  index_t stride;   // From vector to vector.
  index_t vectors;  // 0 for a team beyond the last line.
} share_t;

INLINE index_t member(void) { return get_local_id(0) % TEAM; }

INLINE share_t share_of(lines_t lines) {
  const index_t line = get_group_id(0) * (GROUP / TEAM) + get_local_id(0) / TEAM;
  const index_t inner = WIDTH > 1 ? 1 : lines.inner;
  const bool exists = line < lines.count;
  const share_t share = {line, exists ? line / inner * lines.length * inner + line % inner : 0,
                         inner * WIDTH, exists ? lines.length / WIDTH : 0};
  return share;
}

INLINE index_t vector_at(share_t share, index_t k) { return share.start + k * share.stride; }

#define FOR_MY_VECTORS(k, share) for (index_t k = member(); k < (share).vectors; k += TEAM)

// The sum or the largest of a team's values. Every item of the group calls it.
INLINE real combine_team(real value, bool adds, local real* scratch) {
#if TEAM > 1
  const int id = get_local_id(0);
  barrier(CLK_LOCAL_MEM_FENCE);
  scratch[id] = value;
  for (int span = TEAM / 2; span > 0; span /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (member() < span) {
      scratch[id] = adds ? scratch[id] + scratch[id + span] : fmax(scratch[id], scratch[id + span]);
    }
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  value = scratch[id - member()];
#endif
  return value;
}

typedef struct {
  real largest;
  real scale;
} normalizer_t;

// One pass: an item rescales its sum whenever it meets larger scores.
INLINE normalizer_t normalize_line(share_t share, global const store_t* x, local real* scratch) {
  real largest = -REAL_MAX, sum = 0;
  for (index_t first = member(); first < share.vectors; first += DEPTH * TEAM) {
    packed_t loaded[DEPTH];
    UNROLL
    for (int d = 0; d < DEPTH; ++d) {
      loaded[d] = load_packed(x, vector_at(share, min(first + d * TEAM, share.vectors - 1)));
    }
    const real earlier = largest;
    UNROLL
    for (int d = 0; d < DEPTH; ++d) {
      const split_t scores = {unpack(loaded[d])};
      UNROLL
      for (int l = 0; l < WIDTH; ++l) largest = fmax(largest, LANE(scores, l));
    }
    sum *= exponential(earlier - largest);
    UNROLL
    for (int d = 0; d < DEPTH; ++d) {
      if (first + d * TEAM >= share.vectors) continue;
      const split_t scores = {unpack(loaded[d])};
      UNROLL
      for (int l = 0; l < WIDTH; ++l) sum += exponential(LANE(scores, l) - largest);
    }
  }
  normalizer_t normalizer;
  normalizer.largest = combine_team(largest, false, scratch);
  if (TEAM > 1) sum *= exponential(largest - normalizer.largest);
  normalizer.scale = 1 / combine_team(sum, true, scratch);
  return normalizer;
}

kernel GROUP_SIZE(GROUP, 1, 1) void softmax_normalizers(lines_t lines, global const store_t* x,
                                                        index_t x_offset, global real* normalizers,
                                                        index_t normalizers_offset) {
  local real scratch[GROUP];
  const share_t share = share_of(lines);
  const normalizer_t normalizer = normalize_line(share, x + x_offset, scratch);
  if (member() > 0 || share.line >= lines.count) return;
  ((global normalizer_t*)(normalizers + normalizers_offset))[share.line] = normalizer;
}

kernel GROUP_SIZE(GROUP, 1, 1) void softmax(lines_t lines, global const store_t* x,
                                            index_t x_offset, global real* y, index_t y_offset) {
  local real scratch[GROUP];
  const share_t share = share_of(lines);
  const normalizer_t normalizer = normalize_line(share, x + x_offset, scratch);
  // Members have read each other's last vector, which y may overwrite.
  if (TEAM > 1) barrier(CLK_GLOBAL_MEM_FENCE);
  FOR_MY_VECTORS (k, share) {
    const index_t i = vector_at(share, k);
    split_t values = {loadv(x, x_offset + i)};
    UNROLL
    for (int l = 0; l < WIDTH; ++l) {
      LANE(values, l) = exp(LANE(values, l) - normalizer.largest) * normalizer.scale;
    }
    store_realv(y, y_offset + i, values.all);
  }
}

kernel GROUP_SIZE(GROUP, 1, 1) void softmax_gradient(lines_t lines, global const real* y,
                                                     index_t y_offset, global const real* dy,
                                                     index_t dy_offset, global store_t* dx,
                                                     index_t dx_offset) {
  local real scratch[GROUP];
  const share_t share = share_of(lines);
  split_t products = {(realv)0};
  FOR_MY_VECTORS (k, share) {
    const index_t i = vector_at(share, k);
    products.all += load_realv(y, y_offset + i) * load_realv(dy, dy_offset + i);
  }
  real sum = 0;
  UNROLL
  for (int l = 0; l < WIDTH; ++l) sum += LANE(products, l);
  sum = combine_team(sum, true, scratch);

  FOR_MY_VECTORS (k, share) {
    const index_t i = vector_at(share, k);
    storev(dx, dx_offset + i, load_realv(y, y_offset + i) * (load_realv(dy, dy_offset + i) - sum));
  }
}
