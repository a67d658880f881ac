// margin.hpp has the contract. An item takes a score.
#include "ops/loss/labels.clh"

kernel void add_to_labelled_scores(index_t count, divisor_t classes, global const real* x,
                                   index_t x_offset, global const real* labels,
                                   index_t labels_offset, label_rule_t rule, global int* faults,
                                   int site, real bias, global real* y, index_t y_offset) {
  const index_t i = get_global_id(0);
  if (i >= count) return;
  index_t row = i;
  const index_t k = peel(&row, classes);
  const real score = x[x_offset + i], label = labels[labels_offset + row];
  if (k == 0) checked_class_of(label, rule, faults, site);
  y[y_offset + i] = k == class_of(label, rule) && score > -bias ? score + bias : score;
}
