// One step's cells, after a product that ran by itself. An item takes a unit with all its gates.
//! types: float double half bfloat16
//! variant: CELL=1
#include "ops/recurrent/cell.clh"

kernel void step_cell(index_t count, divisor_t hidden, real clip, READS(store_t, input),
                      READS(store_t, recurrent), READS(store_t, fixed), READS(real, conts),
                      WRITES(store_t, gates), READS(real, previous_c), WRITES(real, c),
                      WRITES(store_t, h)) {
  const index_t at = get_global_id(0), row = divide(at, hidden);
  if (at >= count) return;
  const index_t first = at + (GATES - 1) * row * hidden.value;
  const real cont = REAL_OR(conts, row, 1);
  real z[GATES], cell = REAL_OR(previous_c, at, 0);
  FOR_EACH_GATE(k) {
    const index_t i = first + k * hidden.value;
    z[k] = load(input, input_offset + i) + continued(cont, ELEMENT_OR_0(recurrent, i)) +
           ELEMENT_OR_0(fixed, i);
  }
  if (clip > 0) {
    FOR_EACH_GATE(k) if (gates) store(gates, gates_offset + first + k * hidden.value, z[k]);
    clip_gates(z, clip);
  }
  store(h, h_offset + at, advance_unit(z, cont, &cell));
  if (HAS_C) c[c_offset + at] = cell;
  if (!gates || clip > 0) return;
  FOR_EACH_GATE(k) store(gates, gates_offset + first + k * hidden.value, z[k]);
}

kernel void step_cell_gradient(index_t count, divisor_t hidden, real clip, real gradient_clip,
                               READS(store_t, gates), READS(real, previous_c), READS(real, c),
                               READS(store_t, dh), READS(store_t, dh_later),
                               READS(real, conts_later), READS(real, conts), READS(real, dc),
                               READS(real, dc_outside), WRITES(store_t, dz),
                               WRITES(real, dprevious_c)) {
  const index_t at = get_global_id(0), row = divide(at, hidden);
  if (at >= count) return;
  const index_t first = at + (GATES - 1) * row * hidden.value;
  const real incoming = load(dh, dh_offset + at) +
                        continued(REAL_OR(conts_later, row, 1), ELEMENT_OR_0(dh_later, at));
  real z[GATES], dcell = REAL_OR(dc, at, 0) + REAL_OR(dc_outside, at, 0);
  FOR_EACH_GATE(k) z[k] = load(gates, gates_offset + first + k * hidden.value);
  const real cont = REAL_OR(conts, row, 1), last_c = REAL_OR(previous_c, at, 0);
  int clipped = 0;
  if (clip > 0) {
    real cell = last_c;
    clipped = clip_gates(z, clip);
    advance_unit(z, cont, &cell);
  }
  differentiate_unit(z, cont, last_c, REAL_OR(c, at, 0), incoming, &dcell);
  FOR_EACH_GATE(k) {
    store(dz, dz_offset + first + k * hidden.value,
          clipped >> k & 1 ? 0 : limited(z[k], gradient_clip));
  }
  if (HAS_C) dprevious_c[dprevious_c_offset + at] = dcell;
}

// An item for each vector of h.
kernel void continue_states(index_t count, divisor_t vectors, READS(real, conts), READS(store_t, h),
                            WRITES(store_t, y)) {
  const index_t i = get_global_id(0);
  if (i >= count) return;
  const real cont = conts[conts_offset + divide(i, vectors)];
  storev(y, y_offset + i * WIDTH, cont == 0 ? (realv)0 : cont * loadv(h, h_offset + i * WIDTH));
}
