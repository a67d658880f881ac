// An item for each element of the state. In an LSTM it handles the four gates of its unit.

#define READS(name) global const real *name, index_t name##_offset
#define WRITES(name) global real *name, index_t name##_offset
#define AT(name, i) name[name##_offset + (i)]
#define OPTIONAL(name, i, absent) (name ? AT(name, i) : (real)(absent))

INLINE real continued(real cont, real value) { return cont == 0 ? 0 : cont * value; }
INLINE real sigmoid(real z) { return 1 / (1 + exp(-z)); }

// The host's GateTerms, and their sum at element i, which is in `column`.
#define GATE_PARAMETERS READS(input), READS(recurrent), READS(fixed), READS(bias), READS(conts)
#define GATE(i, column)                                                                \
  (AT(input, i) + continued(cont, OPTIONAL(recurrent, i, 0)) + OPTIONAL(fixed, i, 0) + \
   OPTIONAL(bias, column, 0))

// The host's StepGradients.
#define STEP_PARAMETERS READS(dh), READS(dh_later), READS(conts), WRITES(dz), WRITES(drecurrent)
#define STORE_DZ(i, value)                                      \
  do {                                                          \
    const real slope = (value);                                 \
    AT(dz, i) = slope;                                          \
    if (drecurrent) AT(drecurrent, i) = continued(cont, slope); \
  } while (0)

kernel void tanh_cell(index_t count, divisor_t hidden, GATE_PARAMETERS, WRITES(h)) {
  const index_t at = get_global_id(0), row = divide(at, hidden);
  if (at >= count) return;
  const real cont = OPTIONAL(conts, row, 1);
  AT(h, at) = tanh(GATE(at, at - row * hidden.value));
}

kernel void tanh_cell_gradient(index_t count, divisor_t hidden, STEP_PARAMETERS, READS(h)) {
  const index_t at = get_global_id(0);
  if (at >= count) return;
  const real cont = OPTIONAL(conts, divide(at, hidden), 1), y = AT(h, at);
  STORE_DZ(at, (AT(dh, at) + OPTIONAL(dh_later, at, 0)) * (1 - y * y));
}

kernel void lstm_cell(index_t count, divisor_t hidden, GATE_PARAMETERS, READS(previous_c),
                      WRITES(gates), WRITES(c), WRITES(h)) {
  const index_t at = get_global_id(0), row = divide(at, hidden), n = hidden.value;
  if (at >= count) return;
  const index_t unit = at - row * n, first = 4 * row * n + unit;
  const real cont = OPTIONAL(conts, row, 1);
  const real i = sigmoid(GATE(first, unit));
  const real f = sigmoid(GATE(first + n, unit + n));
  const real o = sigmoid(GATE(first + 2 * n, unit + 2 * n));
  const real g = tanh(GATE(first + 3 * n, unit + 3 * n));
  const real cell = f * continued(cont, AT(previous_c, at)) + i * g;
  AT(gates, first) = i;
  AT(gates, first + n) = f;
  AT(gates, first + 2 * n) = o;
  AT(gates, first + 3 * n) = g;
  AT(c, at) = cell;
  AT(h, at) = o * tanh(cell);
}

kernel void lstm_cell_gradient(index_t count, divisor_t hidden, STEP_PARAMETERS, READS(previous_c),
                               READS(gates), READS(c), READS(dc), WRITES(dprevious_c)) {
  const index_t at = get_global_id(0), row = divide(at, hidden), n = hidden.value;
  if (at >= count) return;
  const index_t first = at + 3 * row * n;
  const real cont = OPTIONAL(conts, row, 1);
  const real i = AT(gates, first), f = AT(gates, first + n);
  const real o = AT(gates, first + 2 * n), g = AT(gates, first + 3 * n);
  const real incoming = AT(dh, at) + OPTIONAL(dh_later, at, 0), squashed = tanh(AT(c, at));
  const real dcell = OPTIONAL(dc, at, 0) + incoming * o * (1 - squashed * squashed);
  STORE_DZ(first, dcell * g * i * (1 - i));
  STORE_DZ(first + n, dcell * continued(cont, AT(previous_c, at)) * f * (1 - f));
  STORE_DZ(first + 2 * n, incoming * squashed * o * (1 - o));
  STORE_DZ(first + 3 * n, dcell * i * (1 - g * g));
  AT(dprevious_c, at) = continued(cont, dcell * f);
}
