//! types: float double
// The steps of SSD's loss, in the order of their launches. Those that choose among the priors of
// an image give it one work-group, whose size is a power of two.
#include "ops/detect/multibox.clh"
#include "ops/loss/mean.clh"

#define MAX_IMAGE_GROUP 256
#define FOR_MY_SHARE(i, count) for (index_t i = get_local_id(0); i < count; i += get_local_size(0))

// The highest value wins, then the first prior, then the first object.
typedef struct {
  real value;
  int prior;
  int object;
} bid_t;

INLINE bool outbids(bid_t a, bid_t b) {
  if (a.value != b.value) return a.value > b.value;
  return a.prior != b.prior ? a.prior < b.prior : a.object < b.object;
}

// As in runtime/group_reduce.clh.
INLINE bid_t group_best(bid_t bid, local bid_t* scratch) {
  const int id = get_local_id(0);
  scratch[id] = bid;
  for (int span = get_local_size(0) / 2; span > 0; span /= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    if (id < span && outbids(scratch[id + span], scratch[id])) scratch[id] = scratch[id + span];
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  const bid_t best = scratch[0];
  barrier(CLK_LOCAL_MEM_FENCE);
  return best;
}

// The lists of objects and of bids are whole allocations, so their offsets are 0.
kernel void read_objects(index_t rows, rule_t rule, global const real* truth, index_t truth_offset,
                         index_t images, index_t classes, index_t background,
                         global int* image_faults, int image_site, global int* class_faults,
                         int class_site, global int* corner_faults, int corner_site,
                         global object_t* objects, index_t objects_offset) {
  const index_t i = get_global_id(0);
  if (i >= rows) return;
  global const real* row = truth + truth_offset + TRUE_BOX_COLUMNS * i;
  object_t object;
  load_box(object.box, row + 3);
  object.label = convert_int_sat(row[1]);
  object.image = NOBODY;
  const real width = object.box[2] - object.box[0], height = object.box[3] - object.box[1];
  if (row[0] == NOBODY) {
  } else if (!(row[0] >= 0 && row[0] < images)) {
    report_fault(image_faults, image_site, row[0]);
  } else if (!(row[1] >= 0 && object.label < classes) || object.label == background) {
    report_fault(class_faults, class_site, row[1]);
  } else if (!(width >= 0 && height >= 0 && isfinite(width * height))) {
    report_fault(corner_faults, corner_site, row[0]);
  } else if (rule.uses_difficult || row[7] == 0) {
    object.image = row[0];
  }
  if (rule.is_agnostic) object.label = background + 1;
  objects[i] = object;
}

// Pairs the free prior and the free object of greatest overlap, again and again. Each object bids
// for its best prior. A bid is renewed only when it wins and its prior is no longer free: until
// then it is too high, if anything. The first bids are unbeatable and for no prior.
//
// An item alone reads and writes its share of `matches` and of `bids`.
kernel void pair_objects(PRIOR_PARAMETERS, index_t rows, global const object_t* objects,
                         index_t objects_offset, global bid_t* bids, index_t bids_offset,
                         global int* matches, index_t matches_offset) {
  local bid_t scratch[MAX_IMAGE_GROUP];
  const index_t image = get_group_id(0);
  const priors_t priors = PRIORS_OF(image);
  const bid_t no_bid = {0, NOBODY, NOBODY};
  matches += matches_offset + image * prior_count;
  FOR_MY_SHARE (prior, prior_count) matches[prior] = NOBODY;
  FOR_MY_SHARE (i, rows) {
    const bid_t first = {REAL_MAX, NOBODY, i};
    if (objects[i].image == image) bids[i] = first;
  }
  while (true) {
    bid_t winner = no_bid;
    FOR_MY_SHARE (i, rows) {
      if (objects[i].image == image && outbids(bids[i], winner)) winner = bids[i];
    }
    winner = group_best(winner, scratch);
    if (winner.object == NOBODY) break;

    const object_t object = objects[winner.object];
    bid_t renewed = no_bid;
    FOR_MY_SHARE (prior, prior_count) {
      if (matches[prior] != NOBODY) continue;
      const bid_t bid = {match_overlap(&priors, prior, &object), prior, winner.object};
      if (outbids(bid, renewed)) renewed = bid;
    }
    renewed = group_best(renewed, scratch);

    const bool holds = renewed.prior != NOBODY && renewed.prior == winner.prior;
    if (holds && winner.prior % get_local_size(0) == get_local_id(0)) {
      matches[winner.prior] = winner.object;
    }
    if (winner.object % get_local_size(0) == get_local_id(0)) {
      bids[winner.object] = holds ? no_bid : renewed;
    }
  }
}

INLINE real softmax_loss(global const real* scores, index_t classes, int target,
                         global real* normalizer) {
  real peak = scores[0], sum = 0;
  for (index_t label = 1; label < classes; ++label) peak = fmax(peak, scores[label]);
  for (index_t label = 0; label < classes; ++label) sum += exp(scores[label] - peak);
  normalizer[0] = peak;
  normalizer[1] = sum;
  return peak - scores[target] + log(sum);
}

INLINE real logistic_loss(global const real* scores, index_t classes, int target) {
  real sum = 0;
  for (index_t label = 0; label < classes; ++label) {
    const real score = scores[label];
    sum += at_least(label == target ? -score : score, 0) + log1p(exp(-fabs(score)));
  }
  return sum;
}

INLINE real box_loss(const priors_t* priors, index_t prior, const object_t* object,
                     global real* slopes) {
  real box[4], wanted[4], sum = 0;
  load_prior(box, priors, prior, 0, false);
  offsets_between(wanted, priors->rule.code, box, object->box);
  load_stand_in(box, priors, prior, object->label);
  UNROLL
  for (int k = 0; k < 4; ++k) {
    const real variance = variances_of(priors, prior)[k];
    const real unit = priors->rule.scales_offsets ? 1 : variance;
    real error = offsets_of(priors, prior, object->label)[k] / unit - wanted[k] / variance;
    if (priors->rule.learns_inside_only && is_outside(box[k])) error = 0;
    const bool is_linear = priors->rule.is_smooth && fabs(error) >= 1;
    sum += is_linear ? fabs(error) - 0.5f : error * error / 2;
    slopes[k] = (is_linear ? sign(error) : error) / unit;
  }
  return sum;
}

// The hardness of a prior that mining may not choose. Any other is its loss, never negative.
#define RULED_OUT (-1)

// Each item takes one prior of one image. It completes the matching, turns the prior's entry in
// `targets` from its paired object into its class, and works out its term.
kernel void score_priors(PRIOR_PARAMETERS, index_t count, index_t classes,
                         global const real* scores, index_t scores_offset, index_t rows,
                         global const object_t* objects, index_t objects_offset,
                         global int* targets, index_t targets_offset, global real* slopes,
                         index_t slopes_offset, global real* normalizers,
                         index_t normalizers_offset, global real* terms, index_t terms_offset,
                         global real* hardness, index_t hardness_offset) {
  const index_t i = get_global_id(0);
  if (i >= count) return;
  const index_t image = i / prior_count, prior = i % prior_count;
  const priors_t priors = PRIORS_OF(image);

  bool has_objects = false;
  int nearest = NOBODY;
  real overlap = 0;
  for (index_t row = 0; row < rows; ++row) {
    if (objects[row].image != image) continue;
    has_objects = true;
    const object_t object = objects[row];
    const real found = match_overlap(&priors, prior, &object);
    if (found > overlap) {
      overlap = found;
      nearest = row;
    }
  }
  int match = targets[targets_offset + i];
  if (match == NOBODY && overlap >= rule.match_overlap) match = nearest;

  int target = rule.background;
  real of_box = 0;
  if (match != NOBODY) {
    const object_t object = objects[match];
    target = object.label;
    of_box = box_loss(&priors, prior, &object, slopes + slopes_offset + 4 * i);
  }
  scores += scores_offset + i * classes;
  const real of_class = rule.is_logistic ? logistic_loss(scores, classes, target)
                                         : softmax_loss(scores, classes, target,
                                                        normalizers + normalizers_offset + 2 * i);
  targets[targets_offset + i] = target;
  terms[terms_offset + i] = rule.class_weight * of_class + rule.box_weight * of_box;

  real box[4];
  const bool is_negative = match == NOBODY && overlap < rule.negative_overlap;
  const bool is_candidate = has_objects && (rule.mining == HARD_EXAMPLE || is_negative) &&
                            load_stand_in(box, &priors, prior, 0);
  const real loss = of_class + of_box;
  hardness[hardness_offset + i] = !is_candidate ? RULED_OUT : isnan(loss) ? INFINITY : loss;
}

// How many priors mining chooses in an image.
INLINE index_t quota_of(rule_t rule, global const int* targets, index_t count,
                        local real* scratch) {
  real matches = 0;
  FOR_MY_SHARE (prior, count) matches += targets[prior] != rule.background;
  const float negatives = (float)group_sum(matches, scratch) * rule.negatives_per_match;
  return min(count, rule.mining == HARD_EXAMPLE ? rule.sample_size : convert_int_sat(negatives));
}

// The bits of reals that are not negative are in the order of their values.
#if STORE_TYPE == TYPE_DOUBLE
typedef long bits_t;
#define as_bits as_long
#else
typedef int bits_t;
#define as_bits as_int
#endif

// Whether a prior is harder than `level`, or as hard and before `end`.
INLINE bool passes(global const real* hardness, index_t prior, bits_t level, index_t end) {
  const bits_t bits = as_bits(hardness[prior]);
  return bits > level || (bits == level && prior < end);
}

INLINE index_t count_passing(global const real* hardness, index_t count, bits_t level, index_t end,
                             local real* scratch) {
  real passing = 0;
  FOR_MY_SHARE (prior, count) passing += passes(hardness, prior, level, end);
  return group_sum(passing, scratch);
}

// Rules out all but the `most` hardest. Finds the level of the last of them bit by bit, and then
// likewise how far into the priors of just that level they reach.
INLINE void keep_hardest(global real* hardness, index_t count, index_t most, local real* scratch) {
  bits_t level = 0;
  for (int bit = 8 * sizeof(bits_t) - 2; bit >= 0; --bit) {
    const bits_t higher = level | (bits_t)1 << bit;
    if (count_passing(hardness, count, higher, count, scratch) >= most) level = higher;
  }
  index_t end = 0;
  for (int bit = 31 - clz(count); bit >= 0; --bit) {
    const index_t further = end | 1 << bit;
    if (count_passing(hardness, count, level, further, scratch) <= most) end = further;
  }
  FOR_MY_SHARE (prior, count) {
    if (!passes(hardness, prior, level, end)) hardness[prior] = RULED_OUT;
  }
}

// Non-maximum suppression by hardness, which leaves no more candidates than the quota.
kernel void thin_candidates(PRIOR_PARAMETERS, global const int* targets, index_t targets_offset,
                            global real* hardness, index_t hardness_offset) {
  local real scratch[MAX_IMAGE_GROUP];
  local bid_t bid_scratch[MAX_IMAGE_GROUP];
  const real taken = RULED_OUT - 1;
  const index_t image = get_group_id(0);
  const priors_t priors = PRIORS_OF(image);
  hardness += hardness_offset + image * prior_count;
  keep_hardest(hardness, prior_count, rule.thinning_limit < 0 ? prior_count : rule.thinning_limit,
               scratch);
  const index_t quota =
      quota_of(rule, targets + targets_offset + image * prior_count, prior_count, scratch);
  for (index_t round = 0; round < quota; ++round) {
    bid_t hardest = {RULED_OUT, NOBODY, NOBODY};
    FOR_MY_SHARE (prior, prior_count) {
      const bid_t bid = {hardness[prior], prior, NOBODY};
      if (outbids(bid, hardest)) hardest = bid;
    }
    hardest = group_best(hardest, bid_scratch);
    real hider[4], box[4];
    load_prior(hider, &priors, max(hardest.prior, 0), 0, rule.thins_predictions);
    FOR_MY_SHARE (prior, prior_count) {
      if (hardness[prior] < 0) continue;
      load_prior(box, &priors, prior, 0, rule.thins_predictions);
      if (overlap_of(hider, box) > rule.thinning_overlap) hardness[prior] = RULED_OUT;
      if (prior == hardest.prior) hardness[prior] = taken;
    }
  }
  FOR_MY_SHARE (prior, prior_count) hardness[prior] = hardness[prior] == taken ? 1 : RULED_OUT;
}

kernel void mine_priors(rule_t rule, index_t prior_count, global int* targets,
                        index_t targets_offset, global real* hardness, index_t hardness_offset) {
  local real scratch[MAX_IMAGE_GROUP];
  targets += targets_offset + get_group_id(0) * prior_count;
  hardness += hardness_offset + get_group_id(0) * prior_count;
  keep_hardest(hardness, prior_count, quota_of(rule, targets, prior_count, scratch), scratch);
  FOR_MY_SHARE (prior, prior_count) {
    const bool is_exempt = rule.mining == MAX_NEGATIVE && targets[prior] != rule.background;
    if (hardness[prior] < 0 && !is_exempt) targets[prior] = NOT_CHOSEN;
  }
}

kernel void sum_chosen(index_t background, global const int* targets, index_t targets_offset,
                       global const real* values, index_t values_offset, TALLY_PARAMETERS) {
  real sum = 0, matches = 0;
  FOR_MY_TERMS (i) {
    const int target = targets[targets_offset + i];
    if (target == NOT_CHOSEN) continue;
    sum += values[values_offset + i];
    matches += target != background;
  }
  TALLY(sum, matches);
}

kernel void offset_gradient(index_t count, rule_t rule, divisor_t sets, global const int* targets,
                            index_t targets_offset, global const real* slopes,
                            index_t slopes_offset, TERM_WEIGHT_PARAMETERS, global real* gradient,
                            index_t gradient_offset) {
  const index_t i = get_global_id(0);
  if (i >= count) return;
  index_t row = i / 4;
  const index_t set = peel(&row, sets);
  const int target = targets[targets_offset + row];
  const bool counts =
      target != NOT_CHOSEN && target != rule.background && (sets.value == 1 || set == target);
  gradient[gradient_offset + i] =
      counts ? TERM_WEIGHT * rule.box_weight * slopes[slopes_offset + 4 * row + i % 4] : 0;
}

kernel void score_gradient(index_t count, rule_t rule, divisor_t classes, global const int* targets,
                           index_t targets_offset, global const real* scores, index_t scores_offset,
                           global const real* normalizers, index_t normalizers_offset,
                           TERM_WEIGHT_PARAMETERS, global real* gradient, index_t gradient_offset) {
  const index_t i = get_global_id(0);
  if (i >= count) return;
  index_t row = i;
  const index_t label = peel(&row, classes);
  const int target = targets[targets_offset + row];
  real slope = 0;
  if (target != NOT_CHOSEN) {
    const real score = scores[scores_offset + i];
    normalizers += normalizers_offset + 2 * row;
    const real belief =
        rule.is_logistic ? 1 / (1 + exp(-score)) : exp(score - normalizers[0]) / normalizers[1];
    slope = TERM_WEIGHT * rule.class_weight * (belief - (label == target));
  }
  gradient[gradient_offset + i] = slope;
}
