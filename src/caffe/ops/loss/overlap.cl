//! variant: TEAM=1
//! variant: TEAM=64
#include "ops/loss/classified.clh"

// `searches` has a line for each class and each of `chunks` runs of labels. Each gets the sums of
// p t and of p + t.
TEAM_KERNEL void sum_overlaps(CLASSIFIED_PARAMETERS, global int* faults, int site, lines_t searches,
                              index_t chunks, global real* sums, index_t sums_offset) {
  local real scratch[TEAM];
  if (team_is_idle(searches)) return;
  const index_t k = team_line() / chunks, first = team_line() % chunks * searches.length;
  real shared = 0, total = 0;
  FOR_MY_SHARE (i, searches) {
    const index_t label = i < lines.count - first ? CHECKED_CLASS_OF(first + i) : NO_CLASS;
    if (label == NO_CLASS) continue;
    const real p = SCORE(element_at(lines, first + i, k));
    shared += k == label ? p : 0;
    total += p + (k == label);
  }
  shared = team_sum(shared, scratch);
  total = team_sum(total, scratch);
  if (team_member() != 0) return;
  sums[sums_offset + 2 * team_line()] = shared;
  sums[sums_offset + 2 * team_line() + 1] = total;
}

kernel void dice_loss(index_t chunks, global const real* sums, index_t sums_offset, real smooth,
                      global real* slopes, index_t slopes_offset, TALLY_PARAMETERS) {
  real sum = 0, valid = 0;
  FOR_MY_TERMS (k) {
    real shared = smooth, total = smooth;
    for (index_t i = k * chunks; i < (k + 1) * chunks; ++i) {
      shared += 2 * sums[sums_offset + 2 * i];
      total += sums[sums_offset + 2 * i + 1];
    }
    slopes[slopes_offset + 2 * k] = shared / total / total;
    slopes[slopes_offset + 2 * k + 1] = -2 / total;
    sum += 1 - shared / total;
    valid += 1;
  }
  TALLY(sum, valid);
}

kernel void dice_loss_gradient(CLASSIFIED_PARAMETERS, global const real* slopes,
                               index_t slopes_offset, TERM_WEIGHT_PARAMETERS, global real* dp,
                               index_t dp_offset) {
  const index_t i = get_global_id(0);
  if (i >= lines.count * lines.length) return;
  const index_t label = CLASS_OF(line_of(lines, i)), k = position_of(lines, i);
  slopes += slopes_offset + 2 * k;
  dp[dp_offset + i] =
      label == NO_CLASS ? 0 : TERM_WEIGHT * (slopes[0] + (k == label ? slopes[1] : 0));
}

// Whole numbers add up alike in any order.
kernel void count_confusion(CLASSIFIED_PARAMETERS, global int* faults, int site, global int* counts,
                            index_t counts_offset) {
  const index_t line = get_global_id(0);
  if (line >= lines.count) return;
  const index_t label = CHECKED_CLASS_OF(line), start = element_at(lines, line, 0);
  if (label == NO_CLASS) return;
  index_t best = 0;
  for (index_t k = 1; k < lines.length; ++k) {
    if (SCORE(start + k * lines.inner) > SCORE(start + best * lines.inner)) best = k;
  }
  atomic_inc(counts + counts_offset + label * lines.length + best);
}

kernel void counts_to_reals(index_t count, global const int* whole, index_t whole_offset,
                            global real* reals, index_t reals_offset) {
  const index_t i = get_global_id(0);
  if (i < count) reals[reals_offset + i] = whole[whole_offset + i];
}

// A term for each class.
kernel void mean_iou(global const real* counts, index_t counts_offset, global real* by_class,
                     index_t by_class_offset, TALLY_PARAMETERS) {
  counts += counts_offset;
  real sum = 0, valid = 0;
  FOR_MY_TERMS (k) {
    const real both = counts[k * terms + k];
    real either = -both;
    for (index_t j = 0; j < terms; ++j) either += counts[k * terms + j] + counts[j * terms + k];
    const real ratio = either > 0 ? both / either : 0;
    by_class[by_class_offset + k] = ratio;
    sum += ratio;
    valid += either > 0;
  }
  TALLY(sum, valid);
}
