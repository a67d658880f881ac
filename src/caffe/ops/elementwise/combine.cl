//! types: float double half bfloat16
//! variant: WIDTH=2 COMBINATION=0 TERMS=2
// Each item takes WIDTH elements.

// Combination.
enum { SUM, PRODUCT, MAXIMUM };

INLINE realv merge(int combination, realv p, realv q) {
  if (combination == SUM) return p + q;
  if (combination == PRODUCT) return p * q;
  return (q > p) | isnan(q) ? q : p;
}

#define TERM(k) global const store_t *x##k, index_t offset##k, real weight##k
#define VALUE_OF_TERM(k) (weight##k * loadv(x##k + offset##k, i))

// Uses the first TERMS terms.
kernel void combine(index_t vectors, TERM(0), TERM(1), TERM(2), TERM(3), TERM(4), TERM(5),
                    global store_t* y, index_t y_offset) {
  if (get_global_id(0) >= vectors) return;
  const index_t i = get_global_id(0) * WIDTH;
  realv result = VALUE_OF_TERM(0);
  if (TERMS > 1) result = merge(COMBINATION, result, VALUE_OF_TERM(1));
  if (TERMS > 2) result = merge(COMBINATION, result, VALUE_OF_TERM(2));
  if (TERMS > 3) result = merge(COMBINATION, result, VALUE_OF_TERM(3));
  if (TERMS > 4) result = merge(COMBINATION, result, VALUE_OF_TERM(4));
  if (TERMS > 5) result = merge(COMBINATION, result, VALUE_OF_TERM(5));
  storev(y + y_offset, i, result);
}

kernel void claim_gradient(index_t vectors, global const store_t* x, index_t x_offset,
                           global const store_t* y, index_t y_offset, global const store_t* dy,
                           index_t dy_offset, global store_t* dx, index_t dx_offset,
                           global store_t* rest, index_t rest_offset) {
  if (get_global_id(0) >= vectors) return;
  const index_t i = get_global_id(0) * WIDTH;
  const realv operand = loadv(x + x_offset, i), maximum = loadv(y + y_offset, i);
  const realv gradient = loadv(dy + dy_offset, i), zero = 0;
  storev(dx + dx_offset, i, operand == maximum ? gradient : zero);
  storev(rest + rest_offset, i, operand == maximum ? zero : gradient);
}
