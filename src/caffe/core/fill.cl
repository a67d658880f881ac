//! types: float double half bfloat16
//! variant: WIDTH=2

kernel void fill_elements(index_t vectors, real value, global store_t* y, index_t y_offset) {
  const index_t i = get_global_id(0);
  if (i < vectors) storev(y + y_offset, i * WIDTH, (realv)(value));
}

kernel void clear_bytes(index_t count, index_t element_bytes, global uchar* y, index_t y_offset) {
  const index_t i = get_global_id(0);
  if (i >= count) return;
  y += ((size_t)y_offset + i) * element_bytes;
  for (index_t byte = 0; byte < element_bytes; ++byte) y[byte] = 0;
}
