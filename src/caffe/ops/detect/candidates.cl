//! types: float double
// Each item takes one score, and appends its candidate, if it is one, to a list.
#include "ops/detect/boxes.clh"

// The host's Candidate.
typedef struct {
  real box[4];
  real score;
  int image;
  int label;
  int origin;
} candidate_t;

// The first entry of the list is only for its first word: the count. That counts the candidates
// which found no room too.
#define LIST_PARAMETERS global int *list, index_t list_offset, index_t room

INLINE void append(global int* list, index_t room, const candidate_t* candidate) {
  const index_t place = atomic_inc(list);
  if (place < room) ((global candidate_t*)list)[1 + place] = *candidate;
}

// Written with comparisons, since fmin and fmax would hide a NaN.
INLINE void cut_box(real* box, real right, real bottom) {
  UNROLL
  for (int k = 0; k < 4; ++k) {
    const real most = k % 2 == 0 ? right : bottom;
    if (box[k] > most) box[k] = most;
    if (box[k] < 0) box[k] = 0;
  }
}

kernel void prior_candidates(index_t count, divisor_t classes, divisor_t prior_count,
                             index_t shares_offsets, index_t code, index_t scales_offsets,
                             real border, index_t clips, real right, real bottom,
                             index_t background, real threshold, global const real* offsets,
                             index_t offsets_offset, global const real* scores,
                             index_t scores_offset, global const real* priors,
                             index_t priors_offset, LIST_PARAMETERS) {
  const index_t i = get_global_id(0);
  if (i >= count) return;
  candidate_t found;
  found.score = scores[scores_offset + i];
  index_t row = i;
  found.label = peel(&row, classes);
  if (!(found.score > threshold) || found.label == background) return;
  offsets += offsets_offset + 4 * (shares_offsets ? row : i);
  found.origin = peel(&row, prior_count);
  found.image = row;

  priors += priors_offset + 4 * found.origin;
  real moves[4];
  UNROLL
  for (int k = 0; k < 4; ++k) {
    found.box[k] = priors[k];
    moves[k] = scales_offsets ? offsets[k] * priors[4 * prior_count.value + k] : offsets[k];
  }
  move_box(found.box, code, moves, border);
  if (clips) cut_box(found.box, right, bottom);
  append(list + list_offset, room, &found);
}

// `size_step` is 0 if one row of `sizes` is for all images.
kernel void anchor_candidates(index_t count, divisor_t width, divisor_t plane,
                              divisor_t anchor_count, real stride, real least_size,
                              index_t size_step, index_t width_factor_column,
                              global const real* scores, index_t scores_offset,
                              global const real* offsets, index_t offsets_offset,
                              global const real* anchors, index_t anchors_offset,
                              global const real* sizes, index_t sizes_offset, LIST_PARAMETERS) {
  if (get_global_id(0) >= count) return;
  index_t image = get_global_id(0);
  const index_t pixel = peel(&image, plane);
  offsets += offsets_offset + 4 * image * plane.value + pixel;
  const index_t anchor = peel(&image, anchor_count);
  index_t y = pixel;
  const index_t x = peel(&y, width);

  candidate_t found;
  real moves[4];
  UNROLL
  for (int k = 0; k < 4; ++k) {
    found.box[k] = anchors[anchors_offset + 4 * anchor + k] + (k % 2 == 0 ? x : y) * stride;
    moves[k] = offsets[k * plane.value];
  }
  move_box(found.box, CENTER_SIZE, moves, 1);
  sizes += sizes_offset + image * size_step;
  cut_box(found.box, sizes[1] - 1, sizes[0] - 1);

  const index_t channel = (2 * image + 1) * anchor_count.value + anchor;
  found.score = scores[scores_offset + channel * plane.value + pixel];
  found.image = image;
  found.label = 0;
  found.origin = pixel * anchor_count.value + anchor;
  if (found.box[2] - found.box[0] + 1 >= least_size * sizes[width_factor_column] &&
      found.box[3] - found.box[1] + 1 >= least_size * sizes[2] && !isnan(found.score)) {
    append(list + list_offset, room, &found);
  }
}
