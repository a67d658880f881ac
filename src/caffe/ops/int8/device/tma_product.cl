// Convolution in integers on Hopper, with results in bytes. The host has seen to it that what lies
// outside the source counts as zeros.
//! types: float
//! variant: UNIT=0 INTEGERS=1 WARPGROUPS=1 TILE_N=64 SLOTS=2 STAGED_PANELS=1 USED_SLICES=4 WIDTH=16
//! ptx: sm_90a float UNIT=2 HIDES_PTX=1 INTEGERS=1 WARPGROUPS=4 TILE_N=128 SLOTS=4 STAGED_PANELS=1 USED_SLICES=4 WIDTH=16

#define A_TRANSPOSED 0
#define B_TRANSPOSED 0
#define ELEMENT_BYTES 1
#include "ops/conv/tensor_core/tma/pipeline.clh"
#include "ops/int8/device/finish.clh"

// Filters are packed in such an order that of every 64 an item has a *run* of 16 neighbours, in
// each of its two rows.
#define PANEL_RUNS (TILE_N < 128 ? 1 : 2)

typedef struct {
  float factor, offset;
  int correction;
} terms_t;

typedef struct {
  finish_t finish;
  int filters, zero_point;
  global const float* factors;
  global const float* offsets;
  global const int* filter_sums;
  // The tile's factors, offsets and corrections. A lane reads four at once, next to its
  // neighbours'.
  local float* terms;
} ending_t;

INLINE terms_t fetch_terms(const ending_t* e, int first_column, int column) {
  const int filter = min(first_column + column, e->filters - 1);
  return (terms_t){e->factors[filter], e->offsets[filter], e->filter_sums[filter]};
}

INLINE void keep_terms(const ending_t* e, int column, terms_t terms) {
  local float* const to = e->terms + (column & ~60 | (column & 48) >> 2 | (column & 12) << 2);
  to[0] = terms.factor;
  to[TILE_N] = terms.offset;
  ((local int*)to)[2 * TILE_N] = -e->zero_point * terms.correction;
}

// Volatile, or the compiler would load all of them first, and run out of registers.
INLINE float4 four_terms(const ending_t* e, int kind, int quad) {
  return ((volatile local const float4*)(e->terms + kind * TILE_N))[quad * 4 + lane_id() % 4];
}

INLINE int sum_of(int run, int row, int i) { return run * 32 + i / 2 * 4 + row * 2 + i % 2; }

typedef union {
  intv all;
  int lane[WIDTH];
} words_t;

INLINE intv get_run(const int* sums, int run, int row) {
  words_t words;
  UNROLL
  for (int i = 0; i < WIDTH; ++i) words.lane[i] = sums[sum_of(run, row, i)];
  return words.all;
}

INLINE void set_run(int* sums, int run, int row, intv values) {
  const words_t words = {values};
  UNROLL
  for (int i = 0; i < WIDTH; ++i) sums[sum_of(run, row, i)] = words.lane[i];
}

INLINE int chunk_of_run(int run, int row) {
  return chunk_at(row * 8 + lane_id() / 4, run * 4 + lane_id() % 4);
}

#define FOR_EACH_RUN                                \
  UNROLL                                            \
  for (int run = 0; run < PANEL_RUNS; ++run) UNROLL \
  for (int row = 0; row < 2; ++row)

// Leaves the bits of reals in the sums.
INLINE void scale_sums(const ending_t* e, int panel, bool corrects, int* sums) {
  UNROLL
  for (int quad = 0; quad < PANEL_RUNS * 4; ++quad) {
    const int4 correction = corrects ? as_int4(four_terms(e, 2, panel * 8 + quad)) : (int4)0;
    const float4 factor = four_terms(e, 0, panel * 8 + quad);
    const float4 offset = four_terms(e, 1, panel * 8 + quad);
    UNROLL
    for (int row = 0; row < 2; ++row) {
      int* const own = sums + sum_of(quad / 4, row, quad % 4 * 4);
      const int4 sum = (int4)(own[0], own[1], own[4], own[5]) + correction;
      const int4 bits = as_int4(fma(convert_float4(sum), factor, offset));
      own[0] = bits.s0, own[1] = bits.s1, own[4] = bits.s2, own[5] = bits.s3;
    }
  }
}

INLINE void finish_panel(const ending_t* e, int panel, int column, int* sums,
                         local const char* residual) {
  if (e->zero_point != 0) {
    scale_sums(e, panel, true, sums);
  } else {
    scale_sums(e, panel, false, sums);
  }
  if (e->finish.early.is_used) {
    FOR_EACH_RUN {
      const realv v = as_float16(get_run(sums, run, row));
      set_run(sums, run, row, as_int16(rounded(v, e->finish.early)));
    }
  }
  if (e->finish.residual.is_used) {
    FOR_EACH_RUN {
      const uint4 bytes = *(local const uint4*)(residual + chunk_of_run(run, row));
      const realv v = as_float16(get_run(sums, run, row));
      set_run(sums, run, row, as_int16(v + reals_of(as_uchar16(bytes), e->finish.residual)));
    }
  }
}

// Packs four values, each saturated to 0 to 255.
INLINE uint saturated_bytes(int4 v) {
#if UNIT == UNIT_WGMMA
  uint bytes;
  __asm__("cvt.pack.sat.u8.s32.b32 %0, %4, %3, 0; cvt.pack.sat.u8.s32.b32 %0, %2, %1, %0;"
          : "=&r"(bytes)
          : "r"(v.s0), "r"(v.s1), "r"(v.s2), "r"(v.s3));
  return bytes;
#else
  return as_uint(convert_uchar4_sat(v));
#endif
}

// The assembler makes one instruction of two of these and their packing. NaN gives 0.
INLINE intv nearest_integers(realv v) {
#if UNIT == UNIT_WGMMA
  const lanes_t reals = {v};
  words_t integers;
  UNROLL
  for (int i = 0; i < WIDTH; ++i) {
    __asm__("cvt.rni.s32.f32 %0, %1;" : "=r"(integers.lane[i]) : "f"(reals.lane[i]));
  }
  return integers.all;
#else
  return convert_int16(rint(fmin(fmax(v, -1.0f), 256.0f)));
#endif
}

INLINE void stage_run(local char* rows, int run, int row, intv v) {
  *(local uint4*)(rows + chunk_of_run(run, row)) =
      (uint4)(saturated_bytes(v.s0123), saturated_bytes(v.s4567), saturated_bytes(v.s89ab),
              saturated_bytes(v.scdef));
}

INLINE void stage_panel(const ending_t* e, const int* sums, const bool* exists, local char* rows) {
  const steps_t steps = e->finish.result;
  if (steps.low == 0 && steps.high == 255) {  // As after a ReLU.
    FOR_EACH_RUN {
      stage_run(rows, run, row,
                nearest_integers(as_float16(get_run(sums, run, row)) * steps.inverse));
    }
  } else {
    FOR_EACH_RUN {
      const realv shifted = plus_rounder(as_float16(get_run(sums, run, row)), steps);
      stage_run(rows, run, row, as_int16(shifted) + (steps.zero_point - ROUNDER_BITS));
    }
  }
}

INLINE void review_panel(ending_t* e, int panel, local const char* rows) {}

#include "ops/conv/tensor_core/tma/image.clh"

INLINE void convolve(int roles, work_t* w) {
  if (!is_idle(roles)) work_through_tiles(roles, w);
}

// `packed` is as for product.cl.
kernel GROUP_SIZE(THREADS, 1, 1) void multiply_by_tma(
    geometry_t g, image_maps_t maps, index_t zero_point, global const uchar* x, index_t x_offset,
    global const uchar* packed, index_t packed_offset, global const float* factors,
    index_t factors_offset, global const float* offsets, index_t offsets_offset, global uint* made,
    index_t made_offset, OUTPUT_PARAMETERS) {
  local char memory[LOCAL_BYTES] __attribute__((aligned(1024)));
  local ulong barriers[2 * SLOTS];
  local float terms[3 * TILE_N] __attribute__((aligned(16)));

  global const int* const filter_sums = (global const int*)(packed + packed_offset);
  const output_t output = OUTPUT;
  work_t w = {.g = g,
              .has_terms = true,
              .ending = {finish, maps.result.size[0], zero_point, factors + factors_offset,
                         offsets + offsets_offset, filter_sums, terms}};
  open_work(&w, &maps, x + x_offset, filter_sums + maps.weights.size[2], output.bytes,
            finish.residual.is_used ? output.residual : 0, made + made_offset, memory, barriers);
  take_roles(convolve, &w);
}
