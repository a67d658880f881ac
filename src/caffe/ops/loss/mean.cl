#include "ops/loss/mean.clh"

// Adds up what the groups of a loss kernel left.
kernel void finish_mean(global const real* parts, index_t parts_offset, TALLY_PARAMETERS) {
  real sum = 0, valid = 0;
  FOR_MY_TERMS (i) {
    sum += parts[parts_offset + 2 * i];
    valid += parts[parts_offset + 2 * i + 1];
  }
  TALLY(sum, valid);
}
