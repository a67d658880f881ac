//! variant: TEAM=1
//! variant: TEAM=64
#include "ops/loss/classified.clh"

kernel void log_loss(CLASSIFIED_PARAMETERS, global int* faults, int site, real least,
                     TALLY_PARAMETERS) {
  real sum = 0, valid = 0;
  FOR_MY_TERMS (line) {
    const index_t label = CHECKED_CLASS_OF(line);
    if (label == NO_CLASS) continue;
    sum -= log(at_least(SCORE(element_at(lines, line, label)), least));
    valid += 1;
  }
  TALLY(sum, valid);
}

kernel void log_loss_gradient(CLASSIFIED_PARAMETERS, real least, TERM_WEIGHT_PARAMETERS,
                              global real* dp, index_t dp_offset) {
  const index_t i = get_global_id(0);
  if (i >= lines.count * lines.length) return;
  const bool labelled = position_of(lines, i) == CLASS_OF(line_of(lines, i));
  dp[dp_offset + i] = labelled ? -TERM_WEIGHT / at_least(SCORE(i), least) : 0;
}

kernel void infogain_loss(CLASSIFIED_PARAMETERS, global int* faults, int site,
                          global const real* gains, index_t gains_offset, real least,
                          TALLY_PARAMETERS) {
  real sum = 0, valid = 0;
  FOR_MY_TERMS (i) {
    const index_t label = CHECKED_CLASS_OF(line_of(lines, i)), k = position_of(lines, i);
    if (label == NO_CLASS) continue;
    sum -= gains[gains_offset + label * lines.length + k] * log(at_least(SCORE(i), least));
    valid += k == label;
  }
  TALLY(sum, valid);
}

TEAM_KERNEL void infogain_loss_gradient(CLASSIFIED_PARAMETERS, global const real* gains,
                                        index_t gains_offset, TERM_WEIGHT_PARAMETERS,
                                        global real* dx, index_t dx_offset) {
  local real scratch[TEAM];
  if (team_is_idle(lines)) return;
  const index_t label = CLASS_OF(team_line()), start = team_start(lines);
  gains += gains_offset + max(label, 0) * lines.length;

  real row_sum = 0;
  FOR_MY_SHARE (k, lines) row_sum += gains[k];
  row_sum = team_sum(row_sum, scratch);

  FOR_MY_SHARE (k, lines) {
    const index_t i = start + k * lines.inner;
    dx[dx_offset + i] = label == NO_CLASS ? 0 : TERM_WEIGHT * (SCORE(i) * row_sum - gains[k]);
  }
}

kernel void hinge_loss(CLASSIFIED_PARAMETERS, global int* faults, int site, index_t squared,
                       TALLY_PARAMETERS) {
  real sum = 0, valid = 0;
  FOR_MY_TERMS (i) {
    const index_t label = CHECKED_CLASS_OF(line_of(lines, i));
    if (label == NO_CLASS) continue;
    const bool labelled = position_of(lines, i) == label;
    const real margin = at_least(labelled ? 1 - SCORE(i) : 1 + SCORE(i), 0);
    sum += squared ? margin * margin : margin;
    valid += labelled;
  }
  TALLY(sum, valid);
}

kernel void hinge_loss_gradient(CLASSIFIED_PARAMETERS, index_t squared, TERM_WEIGHT_PARAMETERS,
                                global real* dx, index_t dx_offset) {
  const index_t i = get_global_id(0);
  if (i >= lines.count * lines.length) return;
  const index_t label = CLASS_OF(line_of(lines, i));
  const real direction = position_of(lines, i) == label ? -1 : 1;
  const real margin = at_least(1 + direction * SCORE(i), 0);
  const real slope = squared ? 2 * margin : (real)(margin > 0);
  dx[dx_offset + i] = label == NO_CLASS ? 0 : TERM_WEIGHT * direction * slope;
}

// 1 for each line whose label is among its `top_k` best scores, else 0.
TEAM_KERNEL void find_hits(CLASSIFIED_PARAMETERS, global int* faults, int site, index_t top_k,
                           global real* hits, index_t hits_offset) {
  local real scratch[TEAM];
  if (team_is_idle(lines)) return;
  const index_t label = CHECKED_CLASS_OF(team_line()), start = team_start(lines);
  const real own = SCORE(start + max(label, 0) * lines.inner);

  real unbeaten = 0;
  FOR_MY_SHARE (k, lines) unbeaten += !(SCORE(start + k * lines.inner) < own);
  unbeaten = team_sum(unbeaten, scratch);
  if (team_member() == 0) hits[hits_offset + team_line()] = label != NO_CLASS && unbeaten <= top_k;
}

kernel void mean_hits(CLASSIFIED_PARAMETERS, global const real* hits, index_t hits_offset,
                      TALLY_PARAMETERS) {
  real sum = 0, valid = 0;
  FOR_MY_TERMS (line) {
    sum += hits[hits_offset + line];
    valid += CLASS_OF(line) != NO_CLASS;
  }
  TALLY(sum, valid);
}

// `searches` has a line for each class, as long as there are labels.
TEAM_KERNEL void mean_hits_by_class(CLASSIFIED_PARAMETERS, lines_t searches,
                                    global const real* hits, index_t hits_offset,
                                    global real* means, index_t means_offset) {
  local real scratch[TEAM];
  if (team_is_idle(searches)) return;
  real sum = 0, seen = 0;
  FOR_MY_SHARE (line, searches) {
    if (CLASS_OF(line) != team_line()) continue;
    sum += hits[hits_offset + line];
    seen += 1;
  }
  sum = team_sum(sum, scratch);
  seen = team_sum(seen, scratch);
  if (team_member() == 0) means[means_offset + team_line()] = sum / fmax(seen, (real)1);
}
