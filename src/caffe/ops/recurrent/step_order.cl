// Whole sequences, each of its own length. step_order.hpp has the contracts.
//! types: float double half bfloat16
//! variant: WIDTH=2

// The host's StepOrderArgument.
#define ORDER_PARAMETERS \
  index_t steps, divisor_t streams, global const real *lengths, index_t lengths_offset
// Within bounds, whatever mark_steps has reported.
#define LENGTH_OF(stream) \
  (lengths ? clamp(convert_int_sat(lengths[lengths_offset + (stream)]), 0, steps) : steps)

kernel void mark_steps(index_t count, ORDER_PARAMETERS, global int* faults, int site,
                       global real* cont, index_t cont_offset) {
  const index_t i = get_global_id(0);
  if (i >= count) return;
  index_t t = i;
  const index_t stream = peel(&t, streams), length = LENGTH_OF(stream);
  if (t == 0 && lengths && lengths[lengths_offset + stream] != length) {
    report_fault(faults, site, lengths[lengths_offset + stream]);
  }
  cont[cont_offset + i] = t < length;
}

// An item for each vector.
kernel void reorder_steps(index_t count, ORDER_PARAMETERS, index_t is_reversed, divisor_t vectors,
                          global const store_t* from, index_t from_offset, index_t from_first,
                          index_t from_stride, global store_t* to, index_t to_offset,
                          index_t to_first, index_t to_stride) {
  index_t row = get_global_id(0);
  if (row >= count) return;
  const index_t column = peel(&row, vectors) * WIDTH;
  index_t t = row;
  const index_t stream = peel(&t, streams), length = LENGTH_OF(stream);
  const index_t source = is_reversed ? (length - 1 - t) * streams.value + stream : row;
  *(global packed_t*)(to + to_offset + row * to_stride + to_first + column) =
      t < length ? load_packed(from, from_offset + source * from_stride + from_first + column)
                 : (packed_t)0;
}

kernel void move_last_steps(index_t count, ORDER_PARAMETERS, index_t adds, divisor_t width,
                            global store_t* rows, index_t rows_offset, global real* last,
                            index_t last_offset) {
  const index_t i = get_global_id(0);
  if (i >= count) return;
  const index_t length = LENGTH_OF(divide(i, width)), at = rows_offset + (length - 1) * count + i;
  if (!adds) {
    last[last_offset + i] = length > 0 ? load(rows, at) : 0;
  } else if (length > 0) {
    store(rows, at, load(rows, at) + last[last_offset + i]);
  }
}
