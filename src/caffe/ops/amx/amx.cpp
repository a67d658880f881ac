#include "caffe/ops/amx/amx.hpp"

#ifdef __x86_64__
#include <immintrin.h>

#include "caffe/ops/simd/target.hpp"
#include "caffe/runtime/amx_permission.hpp"

CAFFE_BEGIN_TARGET("avx512f,avx512bw,avx512bf16")
namespace caffe::ops::amx {
namespace {

constexpr Index kTileColumns = 16;

std::uint64_t FirstBits(Index count) {
  return count < 64 ? (std::uint64_t{1} << count) - 1 : ~std::uint64_t{0};
}

void PutLine(const std::byte* from, Index count, std::byte* to) {
  _mm512_storeu_si512(to, _mm512_maskz_loadu_epi8(FirstBits(count), from));
}
void PutLine(const float* from, Index count, std::byte* to) {
  const std::uint64_t lanes = FirstBits(count);
  const __m512 low = _mm512_maskz_loadu_ps(static_cast<__mmask16>(lanes), from);
  const __m512 high = _mm512_maskz_loadu_ps(static_cast<__mmask16>(lanes >> 16), from + 16);
  _mm512_storeu_si512(to, (__m512i)_mm512_cvtne2ps_pbh(high, low));
}

// GCC's intrinsics take only literal numbers of tiles, and do not say that they read memory.
template <int kTile>
void LoadTile(const std::byte* from, Index pitch) {
  asm volatile("tileloadd (%0,%1), %%tmm%c2" : : "r"(from), "r"(pitch), "i"(kTile) : "memory");
}
/// With the hint that it need not stay in the first cache.
template <int kTile>
void StreamTile(const std::byte* from, Index pitch) {
  asm volatile("tileloaddt1 (%0,%1), %%tmm%c2" : : "r"(from), "r"(pitch), "i"(kTile) : "memory");
}
template <int kTile>
void StoreTile(std::byte* to, Index pitch) {
  asm volatile("tilestored %%tmm%c2, (%0,%1)" : : "r"(to), "r"(pitch), "i"(kTile) : "memory");
}
template <int kTile>
void ZeroTile() {
  asm volatile("tilezero %%tmm%c0" : : "i"(kTile));
}
template <int kSums, int kWindows, int kFilters>
void AddByteProducts() {
  asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kSums), "i"(kWindows), "i"(kFilters));
}
template <int kSums, int kWindows, int kFilters>
void AddBf16Products() {
  asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0"
               :
               : "i"(kSums), "i"(kWindows), "i"(kFilters));
}

/// Gives all eight tiles their largest size.
void Configure() {
  static constexpr struct alignas(64) {
    std::uint8_t palette = 1;
    std::uint8_t reserved[15] = {};
    std::uint16_t line_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
    std::uint8_t lines[16] = {16, 16, 16, 16, 16, 16, 16, 16};
  } kShapes{};
  asm volatile("ldtilecfg %0" : : "m"(kShapes));
}
void Release() { asm volatile("tilerelease"); }

using Sums = float __attribute__((vector_size(4 * kTileColumns)));
Sums AddPairProducts(Sums sums, const std::byte* word, const std::byte* words) {
  std::int32_t pair = 0;
  std::memcpy(&pair, word, sizeof(pair));
  return _mm512_dpbf16_ps(sums, (__m512bh)_mm512_loadu_si512(words),
                          (__m512bh)_mm512_set1_epi32(pair));
}

#include "caffe/ops/amx/unit.inc"
#include "caffe/ops/amx/vector_unit.inc"

}  // namespace
}  // namespace caffe::ops::amx
CAFFE_END_TARGET

const caffe::ops::amx::Unit* caffe::ops::amx::ProcessorUnit() {
  return MayUseAmx() ? &kUnit : nullptr;
}
const caffe::ops::amx::Unit* caffe::ops::amx::VectorUnit() {
  return HasAvx512Bf16() ? &kVectorUnit : nullptr;
}
#else
const caffe::ops::amx::Unit* caffe::ops::amx::ProcessorUnit() { return nullptr; }
const caffe::ops::amx::Unit* caffe::ops::amx::VectorUnit() { return nullptr; }
#endif
