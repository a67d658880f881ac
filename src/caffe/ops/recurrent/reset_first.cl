// What lies between the products of a GRU that resets first. An item takes a unit.
// reset_first.cpp has the same four functions for the host.
//! types: float double half bfloat16
#define CELL CELL_GRU
#include "ops/recurrent/cell.clh"

// The host's ResetFirstStep.
#define STEP_PARAMETERS                                                                    \
  index_t count, divisor_t hidden, real clip, READS(real, conts), READS(real, previous_c), \
      WRITES(store_t, gates)

// Where gate k of the item's unit lies, in rows of `width` gates.
#define GATE_AT(width, k) (at + (((width)-1) * row + (k)) * hidden.value)
#define GATE(k) load(gates, gates_offset + GATE_AT(3, k))
#define LAST_STATE continued(conts[conts_offset + row], previous_c[previous_c_offset + at])

kernel void reset_states(STEP_PARAMETERS, READS(store_t, product), WRITES(store_t, reset)) {
  const index_t at = get_global_id(0), row = divide(at, hidden);
  if (at >= count) return;
  for (int k = 0; product && k < 2; ++k) {
    const real term = load(product, product_offset + GATE_AT(2, k));
    store(gates, gates_offset + GATE_AT(3, k),
          GATE(k) + continued(conts[conts_offset + row], term));
  }
  store(reset, reset_offset + at, sigmoid(limited(GATE(1), clip)) * LAST_STATE);
}

kernel void blend_states(STEP_PARAMETERS, READS(store_t, product), WRITES(real, c),
                         WRITES(store_t, h)) {
  const index_t at = get_global_id(0), row = divide(at, hidden);
  if (at >= count) return;
  const real z = GATE(2) + load(product, product_offset + at), u = sigmoid(limited(GATE(0), clip));
  const real state = u * LAST_STATE + (1 - u) * hyperbolic_tangent(limited(z, clip));
  store(gates, gates_offset + GATE_AT(3, 2), z);
  c[c_offset + at] = state;
  store(h, h_offset + at, state);
}

kernel void blend_states_gradient(STEP_PARAMETERS, READS(store_t, dh), READS(store_t, dh_later),
                                  WRITES(real, dc), WRITES(store_t, dz), WRITES(store_t, dn)) {
  const index_t at = get_global_id(0), row = divide(at, hidden);
  if (at >= count) return;
  const real dstate = load(dh, dh_offset + at) + ELEMENT_OR_0(dh_later, at) + dc[dc_offset + at];
  const real u = sigmoid(limited(GATE(0), clip)), n = hyperbolic_tangent(limited(GATE(2), clip));
  const real du = exceeds(GATE(0), clip) ? 0 : dstate * (LAST_STATE - n) * u * (1 - u);
  const real dcandidate = exceeds(GATE(2), clip) ? 0 : dstate * (1 - u) * (1 - n * n);
  store(dz, dz_offset + GATE_AT(3, 0), du);
  store(dz, dz_offset + GATE_AT(3, 2), dcandidate);
  store(dn, dn_offset + at, dcandidate);
  dc[dc_offset + at] = dstate * u;
}

kernel void reset_states_gradient(STEP_PARAMETERS, READS(store_t, dreset), WRITES(real, dc),
                                  WRITES(store_t, dz), WRITES(store_t, dproduct)) {
  const index_t at = get_global_id(0), row = divide(at, hidden);
  if (at >= count) return;
  const real cont = conts[conts_offset + row], slope = load(dreset, dreset_offset + at);
  const real r = sigmoid(limited(GATE(1), clip));
  const real dr = exceeds(GATE(1), clip) ? 0 : slope * LAST_STATE * r * (1 - r);
  store(dz, dz_offset + GATE_AT(3, 1), dr);
  store(dproduct, dproduct_offset + GATE_AT(2, 0),
        continued(cont, load(dz, dz_offset + GATE_AT(3, 0))));
  store(dproduct, dproduct_offset + GATE_AT(2, 1), continued(cont, dr));
  dc[dc_offset + at] = continued(cont, dc[dc_offset + at] + slope * r);
}
