// Cuts lines into pieces and pads each with zeros to whole 16-byte chunks, and back.
//! types: float half bfloat16
//! variant: WIDTH=4

// Piece j of a line starts at its element j * piece - shift. WIDTH is a chunk.
kernel void pad_pieces(index_t chunks, index_t line_length, index_t shift, index_t piece,
                       divisor_t piece_chunks, divisor_t pieces, global const store_t* from,
                       index_t from_offset, global store_t* to, index_t to_offset) {
  const index_t id = get_global_id(0);
  if (id >= chunks) return;
  index_t line = id;
  const index_t within = peel(&line, piece_chunks) * WIDTH;
  const index_t start = peel(&line, pieces) * piece - shift + within;
  from += from_offset + line * line_length;
  lanes_t values;
  UNROLL
  for (int i = 0; i < WIDTH; ++i) {
    const bool exists = within + i < piece && (uint)(start + i) < line_length;
    values.lane[i] = exists ? load(from, start + i) : 0;
  }
  storev(to + to_offset, id * WIDTH, values.all);
}

// The reverse for a gradient, without a shift.
kernel void strip_pieces(index_t count, divisor_t line_length, divisor_t piece, index_t padded_piece,
                         index_t pieces, global const float* from, index_t from_offset,
                         global float* to, index_t to_offset, index_t add) {
  const index_t id = get_global_id(0);
  if (id >= count) return;
  index_t line = id;
  index_t j = peel(&line, line_length);
  const index_t within = peel(&j, piece);
  const float value = from[from_offset + (line * pieces + j) * padded_piece + within];
  to[to_offset + id] = add ? to[to_offset + id] + value : value;
}
