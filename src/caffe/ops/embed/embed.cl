#include "ops/loss/labels.clh"

kernel void embed(index_t count, divisor_t width, global const real* words, index_t words_offset,
                  label_rule_t rule, global int* faults, int site, global const real* table,
                  index_t table_offset, global const real* bias, index_t bias_offset,
                  global real* y, index_t y_offset) {
  const index_t i = get_global_id(0);
  if (i >= count) return;
  index_t use = i;
  const index_t column = peel(&use, width);
  const index_t word = checked_class_of(words[words_offset + use], rule, faults, site);
  const real value = word == NO_CLASS ? 0 : table[table_offset + word * width.value + column];
  y[y_offset + i] = bias ? value + bias[bias_offset + column] : value;
}

// The uses of one word form a chain, whose head adds them all up in order: no atomics are needed.
typedef struct {
  index_t word;  // NO_CLASS unless this is the word's first use.
  index_t next;  // The next use, or the number of uses if there is none.
} link_t;

kernel void link_words(index_t uses, global const real* words, index_t words_offset,
                       label_rule_t rule, global int* links, index_t links_offset) {
  const index_t use = get_global_id(0);
  if (use >= uses) return;
  words += words_offset;
  const index_t word = class_of(words[use], rule);
  index_t previous = use - 1, next = use + 1;
  while (previous >= 0 && class_of(words[previous], rule) != word) --previous;
  while (next < uses && class_of(words[next], rule) != word) ++next;
  const link_t link = {previous < 0 ? word : NO_CLASS, next};
  ((global link_t*)(links + links_offset))[use] = link;
}

kernel void embed_gradient(index_t count, divisor_t width, global const int* links,
                           index_t links_offset, global const real* dy, index_t dy_offset,
                           global real* dtable, index_t dtable_offset) {
  index_t use = get_global_id(0);
  if (use >= count) return;
  const index_t column = peel(&use, width), uses = divide(count, width);
  global const link_t* chain = (global const link_t*)(links + links_offset);
  const index_t word = chain[use].word;
  if (word == NO_CLASS) return;
  real sum = 0;
  for (; use < uses; use = chain[use].next) sum += dy[dy_offset + use * width.value + column];
  dtable[dtable_offset + word * width.value + column] += sum;
}
