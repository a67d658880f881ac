// One pass of a radix sort, which orders uses by one digit of their words and keeps equals in
// order. A work-group takes a tile of uses. `counts` has a row for each tile and one more, and a
// column for each value of the digit.
//! variant: GROUP=64
#include "ops/loss/labels.clh"

#define DIGITS 256
#define TILE 256

#define FOR_MY_SHARE_OF(i, count) for (index_t i = get_local_id(0); i < (count); i += GROUP)

// `so_far` is the last pass's result. The first pass has none, and reads the words.
#define USE_PARAMETERS                                                                            \
  index_t uses, index_t shift, global const real *words, index_t words_offset, label_rule_t rule, \
      global const int2 *so_far, index_t so_far_offset
#define USE_AT(place) \
  (so_far ? so_far[so_far_offset / 2 + (place)] : first_use(words + words_offset, rule, place))
#define DIGIT_OF(use) ((use).s0 >> shift & (DIGITS - 1))

INLINE int2 first_use(global const real* words, label_rule_t rule, index_t place) {
  const index_t word = class_of(words[place], rule);
  return (int2)(word == NO_CLASS ? rule.classes : word, place);
}

kernel GROUP_SIZE(GROUP, 1, 1) void count_digits(USE_PARAMETERS, global int* counts,
                                                 index_t counts_offset) {
  local int found[DIGITS];
  const index_t tile = get_group_id(0);
  FOR_MY_SHARE_OF(digit, DIGITS) found[digit] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR_MY_SHARE_OF(i, min(TILE, uses - tile * TILE)) {
    atomic_inc(found + DIGIT_OF(USE_AT(tile * TILE + i)));
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR_MY_SHARE_OF(digit, DIGITS) counts[counts_offset + tile * DIGITS + digit] = found[digit];
}

// One group. Replaces each count by the sum of those above it, and fills the last row with the
// number of uses that have a lesser digit.
kernel GROUP_SIZE(GROUP, 1, 1) void accumulate_digits(index_t tiles, global int* counts,
                                                      index_t counts_offset) {
  local int totals[DIGITS];
  counts += counts_offset;
  FOR_MY_SHARE_OF(digit, DIGITS) {
    int total = 0;
#pragma unroll 8
    for (index_t tile = 0; tile < tiles; ++tile) {
      const int count = counts[tile * DIGITS + digit];
      counts[tile * DIGITS + digit] = total;
      total += count;
    }
    totals[digit] = total;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR_MY_SHARE_OF(digit, DIGITS) {
    int lesser = 0;
    for (index_t other = 0; other < digit; ++other) lesser += totals[other];
    counts[tiles * DIGITS + digit] = lesser;
  }
}

kernel GROUP_SIZE(GROUP, 1, 1) void scatter_uses(USE_PARAMETERS, global const int* counts,
                                                 index_t counts_offset, global int2* sorted,
                                                 index_t sorted_offset) {
  local int digits[TILE];
  const index_t tile = get_group_id(0), size = min(TILE, uses - tile * TILE);
  FOR_MY_SHARE_OF(i, size) digits[i] = DIGIT_OF(USE_AT(tile * TILE + i));
  barrier(CLK_LOCAL_MEM_FENCE);
  FOR_MY_SHARE_OF(i, size) {
    global const int* column = counts + counts_offset + digits[i];
    index_t place = column[get_num_groups(0) * DIGITS] + column[tile * DIGITS];
    for (index_t earlier = 0; earlier < i; ++earlier) place += digits[earlier] == digits[i];
    sorted[sorted_offset / 2 + place] = USE_AT(tile * TILE + i);
  }
}
