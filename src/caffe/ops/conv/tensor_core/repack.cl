// Rearranges operands for the matrix units, in whole 16-byte chunks. WIDTH is a chunk.
//! types: float half bfloat16
//! variant: WIDTH=4

#include "ops/conv/tensor_core/weight_map.clh"

// Cuts lines into pieces, and pads each with zeros. Piece j of a line starts at its element
// j * advance - shift.
kernel void pad_pieces(index_t chunks, index_t line_length, index_t shift, index_t advance,
                       index_t piece, divisor_t piece_chunks, divisor_t pieces,
                       global const store_t* from, index_t from_offset, global store_t* to,
                       index_t to_offset) {
  const index_t id = get_global_id(0);
  if (id >= chunks) return;
  index_t line = id;
  const index_t within = peel(&line, piece_chunks) * WIDTH;
  const index_t start = peel(&line, pieces) * advance - shift + within;
  from += from_offset + line * line_length;
  lanes_t values;
  UNROLL
  for (int i = 0; i < WIDTH; ++i) {
    const bool exists = within + i < piece && (uint)(start + i) < line_length;
    values.lane[i] = exists ? load(from, start + i) : 0;
  }
  storev(to + to_offset, id * WIDTH, values.all);
}

// Writes the restated problem's weights, as [filter][tap][channel].
kernel void restate_weights(index_t chunks, divisor_t tap_chunks, divisor_t taps, weight_map_t map,
                            global const store_t* from, index_t from_offset, global store_t* to,
                            index_t to_offset) {
  const index_t id = get_global_id(0);
  if (id >= chunks) return;
  index_t filter = id;
  const index_t channel = peel(&filter, tap_chunks) * WIDTH, tap = peel(&filter, taps);
  ((global uint4*)(to + to_offset))[id] =
      gather_weights(&map, from + from_offset, filter, tap, channel);
}

#if STORE_TYPE == TYPE_FLOAT
// To nearest, as the matrix units' own conversion does.
INLINE float4 round_to_tf32(float4 value) {
  return isfinite(value) ? as_float4((as_uint4(value) + 0x1000) & 0xffffe000u) : value;
}

kernel void round_weights(index_t chunks, global const float* from, index_t from_offset,
                          global float* to, index_t to_offset) {
  const index_t id = get_global_id(0);
  if (id < chunks) storev(to + to_offset, id * 4, round_to_tf32(loadv(from + from_offset, id * 4)));
}

// Rounds [group][filter][tap][channel] into [group][channel][tap][filter, padded to chunks].
kernel void round_transposed_weights(index_t items, divisor_t channels, divisor_t filter_sectors,
                                     divisor_t taps, index_t filters, global const float* from,
                                     index_t from_offset, global float* to, index_t to_offset) {
  index_t group = get_global_id(0);
  if (group >= items) return;
  // Neighbouring items fill the two halves of a 32-byte sector, and then go along the channels.
  const index_t half_sector = group % 2;
  group /= 2;
  const index_t channel = peel(&group, channels);
  const index_t first = (peel(&group, filter_sectors) * 2 + half_sector) * 4,
                tap = peel(&group, taps);
  if (first >= filters) return;
  lanes_t values;
  UNROLL
  for (int i = 0; i < 4; ++i) {
    const index_t row = (group * filters + first + i) * taps.value + tap;
    values.lane[i] = first + i < filters ? from[from_offset + row * channels.value + channel] : 0;
  }
  const index_t row = (group * channels.value + channel) * taps.value + tap;
  storev(to + to_offset, row * ((filters + 3) & -4) + first, round_to_tf32(values.all));
}
#endif
