//! variant: TEAM=1
//! variant: TEAM=64
#include "ops/loss/classified.clh"

// The host's CrossEntropyTerms.
#define CROSS_ENTROPY_PARAMETERS                                                     \
  CLASSIFIED_PARAMETERS, global const real *normalizers, index_t normalizers_offset, \
      global const real *weights, index_t weights_offset, index_t are_soft,          \
      index_t counts_weights, real smoothing, real gamma, real alpha
#define WEIGHT_OF(k) (weights ? weights[weights_offset + (k)] : 1)
#define TARGET(i, k, label)                                                              \
  ((1 - smoothing) * (are_soft ? labels[labels_offset + (i)] : (real)((k) == (label))) + \
   smoothing / lines.length)
#define TERM(i, line, k, label)                                    \
  term_of(SCORE(i), normalizers + normalizers_offset + 2 * (line), \
          alpha * WEIGHT_OF(k) * TARGET(i, k, label), gamma)

// One score's term, that term's derivative by log(p), and p.
typedef struct {
  real value;
  real slope;
  real probability;
} term_t;

INLINE term_t term_of(real score, global const real* normalizer, real share, real gamma) {
  const real log_p = -at_least(normalizer[0] - score - log(normalizer[1]), 0);
  term_t term = {0, 0, exp(log_p)};
  // A score of minus infinity rules its class out.
  if (share == 0 && !isnan(log_p)) return term;
  term.slope = -share;
  if (gamma != 0) {
    const real rest = -expm1(log_p);
    share *= pow(rest, gamma);
    term.slope = -share * (1 - gamma * term.probability * (rest > 0 ? log_p / rest : -1));
  }
  term.value = -share * log_p;
  return term;
}

kernel void cross_entropy(CROSS_ENTROPY_PARAMETERS, global int* faults, int site,
                          TALLY_PARAMETERS) {
  real sum = 0, valid = 0;
  FOR_MY_TERMS (i) {
    const index_t line = line_of(lines, i), k = position_of(lines, i);
    const index_t label = are_soft ? 0 : CHECKED_CLASS_OF(line);
    if (label == NO_CLASS) continue;
    sum += TERM(i, line, k, label).value;
    if (k == label) valid += counts_weights ? WEIGHT_OF(k) : 1;
  }
  TALLY(sum, valid);
}

TEAM_KERNEL void cross_entropy_gradient(CROSS_ENTROPY_PARAMETERS, TERM_WEIGHT_PARAMETERS,
                                        global real* dx, index_t dx_offset) {
  local real scratch[TEAM];
  if (team_is_idle(lines)) return;
  const index_t line = team_line(), start = team_start(lines);
  const index_t label = are_soft ? 0 : CLASS_OF(line);

  real slopes = 0;
  FOR_MY_SHARE (k, lines) slopes += TERM(start + k * lines.inner, line, k, label).slope;
  slopes = team_sum(slopes, scratch);

  FOR_MY_SHARE (k, lines) {
    const index_t i = start + k * lines.inner;
    const term_t term = TERM(i, line, k, label);
    dx[dx_offset + i] =
        label == NO_CLASS ? 0 : TERM_WEIGHT * (term.slope - term.probability * slopes);
  }
}
