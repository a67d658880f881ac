// Copies between a tensor and up to six of its parts.
//! types: float double half bfloat16
//! variant: WIDTH=2

#define PART(k) global store_t *part##k, index_t offset##k, index_t column##k, index_t length##k

// Takes part k if the item's column lies in it, then counts the column from the next part's start.
#define TRY_PART(k)                                             \
  if (column >= 0 && column < length##k) {                      \
    in_part = part##k + offset##k + (row * length##k + column); \
    whole_column = column##k + column;                          \
  }                                                             \
  column -= length##k

// The whole is a matrix with rows of `pitch` elements, and the parts have `columns` columns in all.
// Each item moves WIDTH elements.
kernel void copy_parts(index_t vectors, index_t towards_whole, divisor_t columns, index_t pitch,
                       PART(0), PART(1), PART(2), PART(3), PART(4), PART(5), global store_t* whole,
                       index_t whole_offset) {
  if (get_global_id(0) >= vectors) return;
  index_t row = get_global_id(0) * WIDTH;
  index_t column = peel(&row, columns);

  global store_t* in_part = part0;
  index_t whole_column = 0;
  TRY_PART(0);
  TRY_PART(1);
  TRY_PART(2);
  TRY_PART(3);
  TRY_PART(4);
  TRY_PART(5);
  global store_t* in_whole = whole + whole_offset + (row * pitch + whole_column);

  if (towards_whole) {
    *(global packed_t*)in_whole = load_packed(in_part, 0);
  } else {
    *(global packed_t*)in_part = load_packed(in_whole, 0);
  }
}
