// Losses between two tensors, a and b, and their gradients.
//! variant: TEAM=1
//! variant: TEAM=64
#include "ops/loss/labels.clh"
#include "ops/loss/mean.clh"
#include "ops/reduce/teams.clh"

#define PAIR_PARAMETERS \
  global const real *a, index_t a_offset, global const real *b, index_t b_offset
#define DIFFERENCE(i) (a[a_offset + (i)] - b[b_offset + (i)])

// The optional gradients of a loss that depends on a - b alone.
#define SLOPES_PARAMETERS global real *da, index_t da_offset, global real *db, index_t db_offset
#define STORE_SLOPES(i, value)           \
  do {                                   \
    const real of_a = (value);           \
    if (da) da[da_offset + (i)] = of_a;  \
    if (db) db[db_offset + (i)] = -of_a; \
  } while (0)

kernel void squared_loss(PAIR_PARAMETERS, TALLY_PARAMETERS) {
  real sum = 0, valid = 0;
  FOR_MY_TERMS (i) {
    sum += DIFFERENCE(i) * DIFFERENCE(i);
    valid += 1;
  }
  TALLY(sum, valid);
}

kernel void squared_loss_gradient(index_t count, PAIR_PARAMETERS, TERM_WEIGHT_PARAMETERS,
                                  SLOPES_PARAMETERS) {
  const index_t i = get_global_id(0);
  if (i >= count) return;
  STORE_SLOPES(i, 2 * TERM_WEIGHT * DIFFERENCE(i));
}

kernel void sigmoid_loss(global const real* x, index_t x_offset, global const real* targets,
                         index_t targets_offset, label_rule_t rule, TALLY_PARAMETERS) {
  real sum = 0, valid = 0;
  FOR_MY_TERMS (i) {
    const real score = x[x_offset + i], target = targets[targets_offset + i];
    if (is_ignored(target, rule)) continue;
    sum += log1p(exp(-fabs(score))) + score * ((score > 0) - target);
    valid += 1;
  }
  TALLY(sum, valid);
}

kernel void sigmoid_loss_gradient(index_t count, global const real* x, index_t x_offset,
                                  global const real* targets, index_t targets_offset,
                                  label_rule_t rule, TERM_WEIGHT_PARAMETERS, global real* dx,
                                  index_t dx_offset) {
  const index_t i = get_global_id(0);
  if (i >= count) return;
  const real target = targets[targets_offset + i];
  const real slope = 1 / (1 + exp(-x[x_offset + i])) - target;
  dx[dx_offset + i] = is_ignored(target, rule) ? 0 : TERM_WEIGHT * slope;
}

// The host's SmoothL1Terms.
#define SMOOTH_L1_PARAMETERS                                                                     \
  PAIR_PARAMETERS, global const real *inside, index_t inside_offset, global const real *outside, \
      index_t outside_offset, real knee
#define SMOOTH_L1(i)                                                 \
  smooth_l1(DIFFERENCE(i), inside ? inside[inside_offset + (i)] : 1, \
            outside ? outside[outside_offset + (i)] : 1, knee)

typedef struct {
  real value;
  real slope;  // With respect to a.
} smooth_l1_t;

INLINE smooth_l1_t smooth_l1(real difference, real before, real after, real knee) {
  const real d = before * difference;
  const real slope = fabs(d) >= knee ? sign(d) : d / knee;
  return (smooth_l1_t){after * slope * (d - slope * knee / 2), after * slope * before};
}

kernel void smooth_l1_loss(SMOOTH_L1_PARAMETERS, TALLY_PARAMETERS) {
  real sum = 0, valid = 0;
  FOR_MY_TERMS (i) {
    sum += SMOOTH_L1(i).value;
    valid += 1;
  }
  TALLY(sum, valid);
}

kernel void smooth_l1_loss_gradient(index_t count, SMOOTH_L1_PARAMETERS, TERM_WEIGHT_PARAMETERS,
                                    SLOPES_PARAMETERS) {
  const index_t i = get_global_id(0);
  if (i >= count) return;
  STORE_SLOPES(i, TERM_WEIGHT * SMOOTH_L1(i).slope);
}

TEAM_KERNEL void squared_distances(lines_t rows, PAIR_PARAMETERS, global real* squares,
                                   index_t squares_offset) {
  local real scratch[TEAM];
  if (team_is_idle(rows)) return;
  const index_t start = team_start(rows);
  real sum = 0;
  FOR_MY_SHARE (k, rows) sum += DIFFERENCE(start + k) * DIFFERENCE(start + k);
  sum = team_sum(sum, scratch);
  if (team_member() == 0) squares[squares_offset + team_line()] = sum;
}

// The host's ContrastedPairs, without the rows.
#define CONTRAST_PARAMETERS                                                       \
  global const real *squares, index_t squares_offset, global const real *similar, \
      index_t similar_offset, real margin, index_t legacy, real epsilon
#define CONTRAST(row)                                                                        \
  contrast(squares[squares_offset + (row)], similar[similar_offset + (row)], margin, legacy, \
           epsilon)

typedef struct {
  real value;
  real slope;  // With respect to the squared distance.
} contrast_t;

INLINE contrast_t contrast(real squared, real similar, real margin, index_t legacy, real epsilon) {
  if (trunc(similar) != 0) return (contrast_t){squared, 1};
  if (legacy) return (contrast_t){at_least(margin - squared, 0), squared < margin ? -1 : 0};
  const real apart = sqrt(squared), shortfall = at_least(margin - apart, 0);
  return (contrast_t){shortfall * shortfall, -shortfall / (apart + epsilon)};
}

kernel void contrastive_loss(CONTRAST_PARAMETERS, TALLY_PARAMETERS) {
  real sum = 0, valid = 0;
  FOR_MY_TERMS (row) {
    sum += CONTRAST(row).value;
    valid += 1;
  }
  TALLY(sum, valid);
}

kernel void contrastive_loss_gradient(lines_t rows, CONTRAST_PARAMETERS, PAIR_PARAMETERS,
                                      TERM_WEIGHT_PARAMETERS, SLOPES_PARAMETERS) {
  const index_t i = get_global_id(0);
  if (i >= rows.count * rows.length) return;
  STORE_SLOPES(i, 2 * TERM_WEIGHT * CONTRAST(i / rows.length).slope * DIFFERENCE(i));
}
