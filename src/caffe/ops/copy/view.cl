// Strided copies, and the gradient of a repeat. Each item takes WIDTH elements.
//! types: float double half bfloat16
//! variant: WIDTH=2 RANK=3

// The host's PackedView. The first RANK axes count, innermost first.
typedef struct {
  divisor_t extents[31];
  index_t strides[31];
} view_t;

kernel void copy_view(index_t vectors, index_t towards_whole, index_t start, view_t view,
                      global store_t* part, index_t part_offset, global store_t* whole,
                      index_t whole_offset) {
  if (get_global_id(0) >= vectors) return;
  index_t rest = get_global_id(0) * WIDTH;
  global store_t* in_part = part + part_offset + rest;
  global store_t* in_whole = whole + whole_offset + start;
  UNROLL
  for (int axis = 0; axis < RANK; ++axis) {
    in_whole += peel(&rest, view.extents[axis]) * view.strides[axis];
  }
  *(global packed_t*)(towards_whole ? in_whole : in_part) =
      load_packed(towards_whole ? in_part : in_whole, 0);
}

// dy is (rows, tiles, length) and dx is (rows, length).
kernel void sum_tiles(index_t vectors, divisor_t length, index_t tiles, global const store_t* dy,
                      index_t dy_offset, global store_t* dx, index_t dx_offset) {
  if (get_global_id(0) >= vectors) return;
  const index_t i = get_global_id(0) * WIDTH;
  index_t row = i;
  const index_t column = peel(&row, length);
  realv sum = 0;
  for (index_t tile = 0; tile < tiles; ++tile) {
    sum += loadv(dy + dy_offset, (row * tiles + tile) * length.value + column);
  }
  storev(dx + dx_offset, i, sum);
}
