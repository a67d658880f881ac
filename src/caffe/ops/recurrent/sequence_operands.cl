// Lays out what sequence.cl multiplies. An item writes four words.
//! types: float half bfloat16
//! variant: CELL=1 BACKWARD=0 TF32=0
#include "ops/recurrent/sequence.clh"

// The bits of element i, or 0, where a word has its element e.
INLINE uint bits_in_word(global const store_t* p, index_t i, bool exists, int e) {
  if (!exists) return 0;
#if STORE_BYTES == 2
  return (uint)p[i] << 16 * e;
#else
  return as_uint(p[i]);
#endif
}

INLINE uint weight_word(global const store_t* w, index_t hidden, int row_gate, index_t row_unit,
                        index_t word) {
  uint bits = 0;
  UNROLL
  for (int e = 0; e < WORD_ELEMENTS; ++e) {
    const uint depth = word * WORD_ELEMENTS + e;
    const index_t unit = depth / (2 * PARTS) * 2 + depth % 2, part = depth / 2 % PARTS;
    const index_t at = BACKWARD ? (part * hidden + unit) * hidden + row_unit
                                : (row_gate * hidden + row_unit) * hidden + unit;
    bits |= bits_in_word(w, at, unit < hidden && row_unit < hidden, e);
  }
  return operand_word(bits);
}

kernel void pack_recurrent_weights(index_t count, index_t hidden, divisor_t slices,
                                   divisor_t blocks, READS(store_t, w), WRITES(uint, packed)) {
  const index_t i = get_global_id(0), lane = i % LANES;
  if (i >= count) return;
  index_t rest = i / LANES;
  const index_t slice = peel(&rest, slices), block = peel(&rest, blocks);
  const index_t gate = rest % ROW_GATES, which_half = rest / ROW_GATES % 2;
  const index_t group = rest / ROW_GATES / 2;
  const index_t unit = (group * blocks.value + block) * BLOCK_UNITS + lane / 4 * 2;
  const index_t word = slice * SLICE_WORDS + lane % 4 * 4 + which_half * 2;
  w += w_offset;
  ((global uint4*)(packed + packed_offset))[i] =
      (uint4)(weight_word(w, hidden, gate, unit, word),
              weight_word(w, hidden, gate, unit + 1, word),
              weight_word(w, hidden, gate, unit, word + 1),
              weight_word(w, hidden, gate, unit + 1, word + 1));
}

// Blanks all that the launch will post. Before step 0, also posts `seed`, a forward sweep's first
// h; if that is null, zeros.
kernel void open_mail(index_t count, stretch_t stretch, READS(store_t, seed), WRITES(uint, mail)) {
  const index_t i = get_global_id(0), lane = i % LANES;
  if (i >= count) return;
  index_t slot = i / LANES;
  const index_t slice = peel(&slot, stretch.slices), tile = peel(&slot, stretch.tiles);
  const bool is_first = slot == slot_of_step(&stretch, stretch.first_step);
  if (is_first && stretch.first_step > 0) return;

  const index_t stream = stretch.first_stream + tile * TILE_STREAMS + lane / 4;
  const index_t posted = stream < stretch.streams ? (stretch.hidden + 1) / 2 * 2 * PARTS : 0;
  uint words[4];
  UNROLL
  for (int k = 0; k < 4; ++k) {
    const index_t depth = (slice * SLICE_WORDS + lane % 4 * 4 + k) * WORD_ELEMENTS;
    words[k] = depth < posted && !is_first ? BLANK : 0;
    if (!is_first || !seed || depth >= posted) continue;
    UNROLL
    for (int e = 0; e < WORD_ELEMENTS; ++e) {
      words[k] |= bits_in_word(seed, seed_offset + stream * stretch.hidden + depth + e,
                               depth + e < stretch.hidden, e);
    }
    words[k] = operand_word(words[k]);
  }
  ((global uint4*)(mail + mail_offset))[i] = (uint4)(words[0], words[1], words[2], words[3]);
}
