// Scores are [outer][classes][inner]. SPANS_LINES says that a vector's scores may be of several.
//! types: float double half bfloat16
//! variant: WIDTH=2 SPANS_LINES=1
#include "ops/loss/labels.clh"
#include "ops/loss/mean.clh"
#include "ops/softmax/exponential.clh"

#define SCORE_PARAMETERS                                                                     \
  divisor_t classes, divisor_t inner, global const store_t *x, index_t x_offset,             \
      global const real *normalizers, index_t normalizers_offset, global const real *labels, \
      index_t labels_offset, label_rule_t rule
#define LARGEST_OF(line) normalizers[normalizers_offset + 2 * (line)]
#define SCALE_OF(line) normalizers[normalizers_offset + 2 * (line) + 1]

kernel void softmax_loss(SCORE_PARAMETERS, global int* faults, int site, global real* each,
                         index_t each_offset, TALLY_PARAMETERS) {
  real sum = 0, valid = 0;
  FOR_MY_TERMS (line) {
    const index_t label = checked_class_of(labels[labels_offset + line], rule, faults, site);
    if (each) each[each_offset + line] = 0;
    if (label == NO_CLASS) continue;
    index_t outer = line;
    const index_t within = peel(&outer, inner);
    const real score = load(x, x_offset + (outer * classes.value + label) * inner.value + within);
    const real term = -at_least(score - LARGEST_OF(line) + log(SCALE_OF(line)), log((real)FLT_MIN));
    if (each) each[each_offset + line] = term;
    sum += term;
    valid += 1;
  }
  TALLY(sum, valid);
}

// An item for each vector of the scores.
kernel void softmax_loss_gradient(SCORE_PARAMETERS, index_t count, TERM_WEIGHT_PARAMETERS,
                                  global store_t* dx, index_t dx_offset) {
  if (get_global_id(0) >= count) return;
  const index_t first = get_global_id(0) * WIDTH;
  split_t values = {loadv(x, x_offset + first)};
  const real weight = TERM_WEIGHT;
  real largest, scale;
  index_t k, label;
  UNROLL
  for (int l = 0; l < WIDTH; ++l, ++k) {
    if (l == 0 || SPANS_LINES) {
      index_t line = first + l;
      const index_t within = SPANS_LINES ? peel(&line, inner) : 0;
      k = peel(&line, classes);
      if (SPANS_LINES) line = line * inner.value + within;
      largest = LARGEST_OF(line);
      scale = SCALE_OF(line);
      label = class_of(labels[labels_offset + line], rule);
    }
    const real slope = exponential(LANE(values, l) - largest) * scale - (k == label);
    LANE(values, l) = label == NO_CLASS ? 0 : weight * slope;
  }
  storev(dx, dx_offset + first, values.all);
}
