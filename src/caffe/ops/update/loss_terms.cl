// The weighted loss, and the gradient that a backward pass starts from.
//! variant: GROUP=64

#include "ops/update/array_sum.clh"

// Runs as one work-group: a loss term is nearly always one element.
kernel GROUP_SIZE(GROUP, 1, 1) void weighted_sum(index_t count, real weight,
                                                 global const real* values, index_t values_offset,
                                                 index_t add, global real* total,
                                                 index_t total_offset) {
  local real scratch[GROUP];
  const real sum = weight * sum_of_array(count, values + values_offset, scratch);
  if (get_local_id(0) == 0) total[total_offset] = add ? total[total_offset] + sum : sum;
}

kernel void fill_scaled(index_t count, real weight, global const real* scale, index_t scale_offset,
                        global real* values, index_t values_offset) {
  const index_t i = get_global_id(0);
  if (i < count) values[values_offset + i] = weight * scale[scale_offset];
}
