// A formula over a tensor's channels, or over its elements. If the pass over the elements is
// STAGED, each of its groups first works out what it needs of its channels, which saves a launch.
//! types: float double half bfloat16
//! variant: WIDTH=4 GROUP=64 NARROW=4 GAPPED=1 STAGED=1 ELEMENTS=1
//! variant: WIDTH=4 GROUP=64 NARROW=4 GAPPED=0 STAGED=0 FOLDED=1 ELEMENTS=1
//! variant: GROUP=64 NARROW=128 ELEMENTS=0

#include "ops/map/map_operands.clh"

#if !ELEMENTS

// Each group takes `width` channels.
kernel GROUP_SIZE(GROUP, 1, 1) void map_channels(index_t channels, divisor_t columns, index_t width,
                                                 MAP_PARAMETERS) {
  local real shares[AT_LEAST_ONE(PARTIAL_INPUTS * GROUP)];
  GATHER_PARAMETERS;
  index_t plane = get_group_id(0) * width + (uint)get_local_id(0) % (uint)width;
  const bool exists = plane < channels;
  const index_t column = peel(&plane, columns);
  const strip_t strip = {width, plane, column, exists, true};
  real y[CHANNEL_OUTPUTS + CHANNEL_TERMS];
  work_on_channels(operands, constants, &strip, shares, y);
}

#else

#define OUTPUTS (ELEMENT_OUTPUTS + MASK_OUTPUTS + SUMS)
#define PITCH_OF(operand) (GAPPED ? (operand).pitch : 0)

// A FOLDED walk takes several rows for one, so its columns go through the channels again and again.
INLINE index_t unfolded(index_t column, divisor_t channels) {
#if FOLDED
  return peel(&column, channels);
#else
  return column;
#endif
}

INLINE realv load_channel_vector(operand_t input, bool is_narrow, index_t at, divisor_t channels) {
#if FOLDED
  split_t vector;
  UNROLL
  for (int i = 0; i < WIDTH; ++i) {
    LANE(vector, i) = load_channel(input, is_narrow, unfolded(at + i, channels));
  }
  return vector.all;
#else
  return is_narrow ? loadv(ELEMENTS_OF(input), at) : load_realv(REALS_OF(input), at);
#endif
}

INLINE void stage_channel_terms(const operand_t* operands, const real* constants,
                                const walk_t* walk, divisor_t channels, const place_t* place,
                                local real* shares, local real* staged, realv* terms) {
  const index_t width = walk->tile.value * WIDTH, item = get_local_id(0);
  const index_t column = place->tile_start + (uint)item % (uint)width;
  const bool records = place->part == 0 && column < channels.value;
  const strip_t strip = {width, place->plane, unfolded(column, channels), column < walk->columns,
                         records};
  real y[AT_LEAST_ONE(CHANNEL_OUTPUTS + CHANNEL_TERMS)];
  work_on_channels(operands, constants, &strip, shares, y);
  UNROLL
  for (int i = 0; i < CHANNEL_TERMS; ++i) staged[i * GROUP + item] = y[CHANNEL_OUTPUTS + i];
  barrier(CLK_LOCAL_MEM_FENCE);
  UNROLL
  for (int i = 0; i < CHANNEL_TERMS; ++i) {
    terms[i] = *(local const realv*)(staged + i * GROUP + place->column - place->tile_start);
  }
}

INLINE void load_channel_terms(const operand_t* operands, divisor_t channels, const place_t* place,
                               realv* terms) {
  UNROLL
  for (int i = 0; i < CHANNEL_TERMS; ++i) {
    const operand_t input = operands[FIRST_CHANNEL_INPUT + i];
    const bool is_narrow = IS_NARROW(FIRST_CHANNEL_INPUT + i);
    const index_t at = place->idle ? 0 : channel_position(input, place->plane, place->column);
    if (input.pitch < 0 || !input.base) {
      terms[i] = load_channel(input, is_narrow, 0);
    } else {
      terms[i] = load_channel_vector(input, is_narrow, at, channels);
    }
  }
}

INLINE realv from_bits(uint bits) {
  split_t mask;
  UNROLL
  for (int i = 0; i < WIDTH; ++i) LANE(mask, i) = bits >> i & 1 ? 1 : 0;
  return mask.all;
}

INLINE uchar to_bits(realv value) {
  const split_t mask = {value};
  uint bits = 0;
  UNROLL
  for (int i = 0; i < WIDTH; ++i) bits |= LANE(mask, i) != 0 ? 1u << i : 0u;
  return bits;
}

INLINE void work_on_chunk(const operand_t* operands, const real* constants, const walk_t* walk,
                          const place_t* place, index_t chunk, realv* x, realv* sums) {
  index_t at[DEPTH], targets[AT_LEAST_ONE(ELEMENT_OUTPUTS)][DEPTH];
  packed_t elements[AT_LEAST_ONE(ELEMENT_INPUTS)][DEPTH];
  uint masks[AT_LEAST_ONE(MASK_INPUTS)][DEPTH];
  find_positions(walk, place, chunk, at);
  UNROLL
  for (int e = 0; e < ELEMENT_INPUTS; ++e) {
    index_t sources[DEPTH];
    find_gapped_positions(walk, place, chunk, PITCH_OF(operands[e]), sources);
    load_chunk(ELEMENTS_OF(operands[e]), sources, elements[e]);
  }
  UNROLL
  for (int m = 0; m < MASK_INPUTS; ++m) {
    const operand_t mask = operands[FIRST_MASK_INPUT + m];
    UNROLL
    for (int i = 0; i < DEPTH; ++i) {
      masks[m][i] = at[i] >= 0 ? mask.base[mask.offset + (at[i] >> mask.pitch)] : 0;
    }
  }
  UNROLL
  for (int e = 0; e < ELEMENT_OUTPUTS; ++e) {
    const index_t gap = PITCH_OF(operands[FIRST_ELEMENT_OUTPUT + e]);
    find_gapped_positions(walk, place, chunk, gap, targets[e]);
  }

  UNROLL
  for (int i = 0; i < DEPTH; ++i) {
    UNROLL
    for (int e = 0; e < ELEMENT_INPUTS; ++e) x[e] = unpack(elements[e][i]);
    UNROLL
    for (int m = 0; m < MASK_INPUTS; ++m) {
      const index_t first_bit = at[i] & ((1 << operands[FIRST_MASK_INPUT + m].pitch) - 1);
      x[ELEMENT_INPUTS + m] = from_bits(masks[m][i] >> first_bit);
    }
    realv y[OUTPUTS];
    element_formula(x, constants, y);
    if (at[i] < 0) continue;
    UNROLL
    for (int e = 0; e < ELEMENT_OUTPUTS; ++e) {
      storev(ELEMENTS_OF(operands[FIRST_ELEMENT_OUTPUT + e]), targets[e][i], y[e]);
    }
    UNROLL
    for (int m = 0; m < MASK_OUTPUTS; ++m) {
      const operand_t mask = operands[FIRST_MASK_OUTPUT + m];
      mask.base[mask.offset + (uint)at[i] / WIDTH] = to_bits(y[ELEMENT_OUTPUTS + m]);
    }
    UNROLL
    for (int s = 0; s < SUMS; ++s) sums[s] += y[ELEMENT_OUTPUTS + MASK_OUTPUTS + s];
  }
}

// Adds the items' sums up over the group's lines, two at a time. Every item must call it.
INLINE void store_sums(const operand_t* partials, const walk_t* walk, const place_t* place,
                       const realv* sums, local realv* shares) {
  const index_t columns = tile_columns(walk, place);
  const index_t first = (place->part * walk->planes + place->plane) * walk->columns;
  UNROLL
  for (int s = 0; s < SUMS; s += 2) {
    const int count = min(2, SUMS - s);
    if (s > 0) barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL
    for (int i = 0; i < count; ++i) shares[i * GROUP + get_local_id(0)] = sums[s + i];
    barrier(CLK_LOCAL_MEM_FENCE);
    // Older compilers turn a choice between operands into an index, which keeps them all in memory.
    global real* const former = REALS_OF(partials[s]);
    global real* const latter = REALS_OF(partials[s + count - 1]);
    for (index_t task = get_local_id(0); task < count * columns; task += GROUP) {
      const index_t which = task >= columns, column = task - which * columns;
      global real* const to = which ? latter : former;
      to[first + place->tile_start + column] = sum_lines(walk, shares + which * GROUP, column);
    }
  }
}

kernel GROUP_SIZE(GROUP, 1, 1) void map_elements(walk_t walk, divisor_t channels, MAP_PARAMETERS) {
  local real partial_shares[AT_LEAST_ONE(PARTIAL_INPUTS * GROUP)];
  local realv staged[AT_LEAST_ONE(STAGED * CHANNEL_TERMS * GROUP / WIDTH)];
  local realv sum_shares[AT_LEAST_ONE((SUMS > 2 ? 2 : SUMS) * GROUP)];
  GATHER_PARAMETERS;
  const place_t place = find_place(&walk);

  realv x[AT_LEAST_ONE(FIRST_CHANNEL_INPUT + CHANNEL_TERMS)], sums[AT_LEAST_ONE(SUMS)];
#if STAGED
  stage_channel_terms(operands, constants, &walk, channels, &place, partial_shares,
                      (local real*)staged, x + FIRST_CHANNEL_INPUT);
#else
  load_channel_terms(operands, channels, &place, x + FIRST_CHANNEL_INPUT);
#endif
  UNROLL
  for (int s = 0; s < SUMS; ++s) sums[s] = 0;

  // A normalisation's gradient takes its sums first, and then finds the far end in the cache.
  const bool backwards = ELEMENT_OUTPUTS > 0 && SUMS < 2;
  FOR_EACH_CHUNK(chunk, walk, place) {
    work_on_chunk(operands, constants, &walk, &place,
                  backwards ? from_far_end(&walk, chunk) : chunk, x, sums);
  }
  store_sums(operands + FIRST_SUM, &walk, &place, sums, sum_shares);
}

#endif
