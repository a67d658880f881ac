// A backward pass over a whole tensor. With g = dy through the rectifier and u = x - mean, it does
// any of three things:
//   SUMS     1: sums g by channel; 2: and g * u
//   DX       1: dx = scale * g, plus slope * u + constant if CENTRED; 2: adds that to dx
//   DRESIDUAL   dresidual = g
//! types: float double half bfloat16
//! variant: WIDTH=4 GROUP=64 GATE=1 GAPPED=1 CENTRED=1 FINISHES=1 SUMS=2 DX=2 DRESIDUAL=1

#include "ops/norm/channel_finish.clh"

// The values of GATE: how the pass learns where the rectifier let x through.
#define GATE_OPEN 0
#define GATE_RECORDED 1
#define GATE_RECOMPUTED 2

#define READS_X (SUMS == 2 || GATE == GATE_RECOMPUTED || (CENTRED && DX != 0))

// The bits of the vector at `position`, from a gate with 2^log_width of them in each byte.
INLINE uint load_gate(global const uchar* gate, index_t log_width, index_t position) {
  return position >= 0 ? gate[position >> log_width] : 0;
}

INLINE realv through_recorded_gate(realv dy, uint bits, real negative_slope) {
  lanes_t g = {dy};
  UNROLL
  for (int i = 0; i < WIDTH; ++i) g.lane[i] *= bits >> i & 1 ? (real)1 : negative_slope;
  return g.all;
}

INLINE realv through_rectifier(realv dy, realv input, real negative_slope, real ceiling) {
  const realv positive = input < (realv)ceiling ? dy : (realv)0;
  return input > (realv)0 ? positive : dy * negative_slope;
}

// `corrections` holds every channel's slope, then every channel's constant. If it FINISHES, the
// pass works them out instead.
kernel GROUP_SIZE(GROUP, 1, 1) void channel_gradient(
    walk_t walk, global const store_t* x, index_t x_offset, index_t x_gap, global const store_t* dy,
    index_t dy_offset, index_t dy_gap, global const uchar* gate, index_t gate_offset,
    index_t gate_log_width, real negative_slope, real ceiling, global const real* shifts,
    index_t shifts_offset, global const real* means, index_t means_offset,
    global const real* corrections, index_t corrections_offset, global store_t* dx,
    index_t dx_offset, global store_t* dresidual, index_t dresidual_offset, global real* partials,
    index_t partials_offset, GRADIENT_PARAMETERS) {
  local pair_t pairs[FINISHES ? GROUP : 1];
  local realv shares[SUMS ? SUMS * GROUP : 1];
  const place_t place = find_place(&walk);
  const realv scale = load_operand(scales, scales_offset, &place, 1);
  const realv shift = load_operand(shifts, shifts_offset, &place, 0);
  const realv mean = load_operand(means, means_offset, &place, 0);
  realv slope, constant_term;
  if (FINISHES) {
    const strip_t strip = strip_of_tile(&walk, &place);
    const pair_t own = finish_gradient(&strip, pairs, GRADIENT_ARGUMENTS);
    spread_pairs(&strip, own, place.column - place.tile_start, pairs, &slope, &constant_term);
  } else {
    const index_t channels = walk.slabs * walk.columns;
    slope = load_operand(corrections, corrections_offset, &place, 0);
    constant_term = load_operand(corrections, corrections_offset + channels, &place, 0);
  }

  realv sums[2] = {0, 0};
  FOR_EACH_CHUNK(chunk, walk, place) {
    const index_t next = DX ? from_far_end(&walk, chunk) : chunk;
    index_t at[DEPTH], x_at[DEPTH], dy_at[DEPTH];
    find_positions(&walk, &place, next, at);
    find_gapped_positions(&walk, &place, next, GAPPED ? x_gap : 0, x_at);
    find_gapped_positions(&walk, &place, next, GAPPED ? dy_gap : 0, dy_at);
    packed_t dys[DEPTH], xs[DEPTH], earlier[DEPTH];
    uint gates[DEPTH];
    load_chunk(dy + dy_offset, dy_at, dys);
    if (READS_X) load_chunk(x + x_offset, x_at, xs);
    if (DX == 2) load_chunk(dx + dx_offset, at, earlier);
    UNROLL
    for (int i = 0; i < DEPTH; ++i) {
      if (GATE == GATE_RECORDED) gates[i] = load_gate(gate + gate_offset, gate_log_width, at[i]);
    }

    UNROLL
    for (int i = 0; i < DEPTH; ++i) {
      const realv value = READS_X ? unpack(xs[i]) : (realv)0;
      const realv centred = value - mean;
      realv g = unpack(dys[i]);
      if (GATE == GATE_RECORDED) {
        const uint bits = gates[i] >> (at[i] & ((1 << gate_log_width) - 1));
        g = through_recorded_gate(g, bits, negative_slope);
      } else if (GATE == GATE_RECOMPUTED) {
        const realv input = fma(CENTRED ? centred : value, scale, shift);
        g = through_rectifier(g, input, negative_slope, ceiling);
      }
      sums[0] += g;
      sums[1] += g * centred;

      realv result = scale * g;
      if (CENTRED) result += slope * centred + constant_term;
      if (DX == 2) result += unpack(earlier[i]);
      if (at[i] < 0) continue;
      if (DX) storev(dx + dx_offset, at[i], result);
      if (DRESIDUAL) storev(dresidual + dresidual_offset, at[i], g);
    }
  }
  if (SUMS) store_partial_sums(&walk, &place, sums, SUMS, shares, partials + partials_offset);
}
