// An item takes one vector of a row.
//! types: float double half bfloat16
//! variant: WIDTH=2 STRETCH=32
#include "ops/loss/labels.clh"

kernel void embed(index_t count, divisor_t vectors, global const real* words, index_t words_offset,
                  label_rule_t rule, global int* faults, int site, global const real* table,
                  index_t table_offset, global const real* bias, index_t bias_offset,
                  global store_t* y, index_t y_offset) {
  const index_t i = get_global_id(0);
  if (i >= count) return;
  index_t use = i;
  const index_t vector = peel(&use, vectors);
  const index_t word = checked_class_of(words[words_offset + use], rule, faults, site);
  realv value = 0;
  if (word != NO_CLASS) {
    value = load_realv(table, table_offset + (word * vectors.value + vector) * WIDTH);
  }
  if (bias) value += load_realv(bias, bias_offset + vector * WIDTH);
  storev(y, y_offset + i * WIDTH, value);
}

// The gradient has the uses sorted by word, so that each word's are a *run*. Runs are cut into
// pieces at every multiple of STRETCH, lest one item add up all the uses of a common word. A run
// that is one piece goes straight to the table. The others leave the sums of their pieces in
// `pieces`, where a stretch has two rows: for a run that enters it, and for one that starts in it.
#define RUN_PARAMETERS                                                                        \
  index_t count, divisor_t vectors, index_t uses, index_t classes, global const int2 *sorted, \
      index_t sorted_offset, global real *pieces, index_t pieces_offset, global real *dtable, \
      index_t dtable_offset
#define WORD_AT(place) sorted[place].s0
#define VECTOR_OF_ROW(row) (((row)*vectors.value + vector) * WIDTH)

// The first place in [first, last) whose word is `word` or later; else `last`.
INLINE index_t first_place_of(global const int2* sorted, index_t word, index_t first,
                              index_t last) {
  while (first < last) {
    const index_t middle = first + (last - first) / 2;
    if (WORD_AT(middle) < word) {
      first = middle + 1;
    } else {
      last = middle;
    }
  }
  return first;
}

INLINE void add_to_table(global real* dtable, index_t at, realv sum) {
  store_realv(dtable, at, load_realv(dtable, at) + sum);
}

// Items for each place in the order, of which those at the start of a piece add it up.
kernel void sum_word_pieces(RUN_PARAMETERS, global const store_t* dy, index_t dy_offset) {
  index_t place = get_global_id(0);
  if (place >= count) return;
  sorted += sorted_offset / 2;
  const index_t vector = peel(&place, vectors), word = WORD_AT(place), stretch = place / STRETCH;
  const bool starts_run = place == 0 || WORD_AT(place - 1) != word;
  if (word == classes || (!starts_run && place % STRETCH != 0)) return;

  const index_t end =
      first_place_of(sorted, word + 1, place + 1, min((stretch + 1) * STRETCH, uses));
  realv sum = 0;
#pragma unroll 4
  for (; place < end; ++place) sum += loadv(dy, dy_offset + VECTOR_OF_ROW(sorted[place].s1));
  if (starts_run && (end == uses || WORD_AT(end) != word)) {
    add_to_table(dtable, dtable_offset + VECTOR_OF_ROW(word), sum);
  } else {
    store_realv(pieces, pieces_offset + VECTOR_OF_ROW(2 * stretch + starts_run), sum);
  }
}

// Items for each stretch but the last, which add up the run that starts in it and goes beyond it.
kernel void join_word_pieces(RUN_PARAMETERS) {
  index_t stretch = get_global_id(0);
  if (stretch >= count) return;
  sorted += sorted_offset / 2;
  const index_t vector = peel(&stretch, vectors), next = (stretch + 1) * STRETCH;
  const index_t word = WORD_AT(next);
  if (word == classes || WORD_AT(next - 1) != word) return;
  if (stretch > 0 && WORD_AT(next - STRETCH - 1) == word) return;

  const index_t last = (first_place_of(sorted, word + 1, next, uses) - 1) / STRETCH;
  realv sum = load_realv(pieces, pieces_offset + VECTOR_OF_ROW(2 * stretch + 1));
#pragma unroll 8
  for (index_t i = stretch + 1; i <= last; ++i) {
    sum += load_realv(pieces, pieces_offset + VECTOR_OF_ROW(2 * i));
  }
  add_to_table(dtable, dtable_offset + VECTOR_OF_ROW(word), sum);
}
