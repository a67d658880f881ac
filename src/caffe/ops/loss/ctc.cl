// ctc.hpp has the contracts and the layouts.
#include "ops/loss/labels.clh"
#include "ops/loss/mean.clh"

#define GROUP 64
#define NEVER ((real)-INFINITY)

// The host's CtcArguments.
#define CTC_PARAMETERS                                                          \
  index_t steps, index_t samples, index_t classes, index_t room, index_t blank, \
      global const real *x, index_t x_offset, global const real *normalizers,   \
      index_t normalizers_offset
#define PATH_PARAMETERS                                                           \
  global const int *spellings, index_t spellings_offset, global const real *sums, \
      index_t sums_offset

#define LARGEST_OF(row) normalizers[normalizers_offset + 2 * (row)]
#define SCALE_OF(row) normalizers[normalizers_offset + 2 * (row) + 1]
#define LOG_PROBABILITY(row, k) \
  (x[x_offset + (row)*classes + (k)] - LARGEST_OF(row) + log(SCALE_OF(row)))
#define SPELLING_OF(sample) (spellings + spellings_offset + (sample) * (room + 1))
#define SUMS_AT(sweep, sample, t) \
  (sums + sums_offset + (((sweep)*samples + (sample)) * steps + (t)) * (2 * room + 1))

// log(exp(a) + exp(b)). A NaN stays.
INLINE real log_sum(real a, real b) {
  if (a == NEVER) return b;
  return fmax(a, b) + log1p(exp(-fabs(a - b)));
}

INLINE index_t class_of_state(global const int* spelling, index_t state, index_t blank) {
  return state % 2 == 0 ? blank : spelling[1 + state / 2];
}

// An item for each sample.
kernel void spell_labels(CTC_PARAMETERS, global const real* labels, index_t labels_offset,
                         label_rule_t rule, global int* faults, int site, global int* spellings,
                         index_t spellings_offset) {
  const index_t sample = get_global_id(0);
  if (sample >= samples) return;
  global int* spelling = SPELLING_OF(sample);
  index_t length = 0;
  for (index_t i = 0; i < room; ++i) {
    const index_t label =
        checked_class_of(labels[labels_offset + sample * room + i], rule, faults, site);
    if (label != NO_CLASS && label != blank) spelling[++length] = label;
  }
  spelling[0] = length;
}

// A work-group for each sweep and sample, whose items share out the states. The second sweep runs
// through both time and the states in reverse.
kernel GROUP_SIZE(GROUP, 1, 1) void sum_paths(CTC_PARAMETERS, global const int* spellings,
                                              index_t spellings_offset, global real* sums,
                                              index_t sums_offset) {
  const index_t sample = get_group_id(0) % samples, sweep = get_group_id(0) / samples;
  global const int* spelling = SPELLING_OF(sample);
  const index_t states = 2 * spelling[0] + 1, back = sweep == 0 ? -1 : 1;
  for (index_t step = 0; step < steps; ++step) {
    const index_t t = sweep == 0 ? step : steps - 1 - step;
    for (index_t reached = get_local_id(0); reached < states; reached += GROUP) {
      const index_t state = sweep == 0 ? reached : states - 1 - reached;
      const index_t k = class_of_state(spelling, state, blank);
      real sum = reached < 2 ? 0 : NEVER;
      if (step > 0) {
        global const real* before = SUMS_AT(sweep, sample, t + back) + state;
        sum = reached > 0 ? log_sum(before[0], before[back]) : before[0];
        if (reached > 1 && k != class_of_state(spelling, state + 2 * back, blank)) {
          sum = log_sum(sum, before[2 * back]);
        }
      }
      SUMS_AT(sweep, sample, t)[state] = sum + LOG_PROBABILITY(t * samples + sample, k);
    }
    barrier(CLK_GLOBAL_MEM_FENCE);
  }
}

kernel void ctc_loss(CTC_PARAMETERS, PATH_PARAMETERS, global real* totals, index_t totals_offset,
                     TALLY_PARAMETERS) {
  real sum = 0;
  FOR_MY_TERMS (sample) {
    const index_t last = 2 * SPELLING_OF(sample)[0];
    global const real* ends = SUMS_AT(0, sample, steps - 1);
    const real total = last > 0 ? log_sum(ends[last], ends[last - 1]) : ends[0];
    totals[totals_offset + sample] = total;
    if (total != NEVER) sum -= total;
  }
  TALLY(sum, 0);
}

// A work-group for each row of scores: the softmax, less the share of the paths in each class.
kernel GROUP_SIZE(GROUP, 1,
                  1) void ctc_loss_gradient(CTC_PARAMETERS, PATH_PARAMETERS,
                                            global const real* totals, index_t totals_offset,
                                            global const real* weight, index_t weight_offset,
                                            global real* dx, index_t dx_offset) {
  const index_t row = get_group_id(0), t = row / samples, sample = row % samples;
  const real total = totals[totals_offset + sample];
  const real factor = total == NEVER ? 0 : weight[weight_offset];
  dx += dx_offset + row * classes;
  for (index_t k = get_local_id(0); k < classes; k += GROUP) {
    dx[k] = factor * exp(x[x_offset + row * classes + k] - LARGEST_OF(row)) * SCALE_OF(row);
  }

  // Each class stays with the item that has written it, so that its sum has one order.
  global const int* spelling = SPELLING_OF(sample);
  const index_t states = total == NEVER ? 0 : 2 * spelling[0] + 1;
  for (index_t state = 0; state < states; ++state) {
    const index_t k = class_of_state(spelling, state, blank);
    if (k % GROUP != get_local_id(0)) continue;
    const real through = SUMS_AT(0, sample, t)[state] + SUMS_AT(1, sample, t)[state];
    if (through != NEVER) dx[k] -= factor * exp(through - LOG_PROBABILITY(row, k) - total);
  }
}
