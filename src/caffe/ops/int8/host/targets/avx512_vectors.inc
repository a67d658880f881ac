// As plain_vectors.inc, in AVX-512. GCC 12 warns of its own headers in the forms without a mask.

constexpr int kTileRows = 8;
constexpr __mmask16 kAllLanes = 0xffff;
using Reals = float __attribute__((vector_size(64)));
using Words = std::int32_t __attribute__((vector_size(64)));

Reals Fma(Reals a, Reals b, Reals c) { return _mm512_fmadd_ps(a, b, c); }
Reals Clamp(Reals v, Reals low, Reals high) {
  return _mm512_maskz_min_ps(kAllLanes, _mm512_maskz_max_ps(kAllLanes, v, low), high);
}

Words LoadBytes(const std::uint8_t* from) {
  const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
  return (Words)_mm512_maskz_cvtepu8_epi32(kAllLanes, bytes);
}
Words LoadSignedPairs(const void* from) {
  return (Words)_mm512_cvtepi8_epi16(_mm256_loadu_si256(static_cast<const __m256i*>(from)));
}
void StoreBytes(std::uint8_t* to, Words first, Words second) {
  auto* const halves = reinterpret_cast<__m128i*>(to);
  _mm_storeu_si128(halves, _mm512_maskz_cvtepi32_epi8(kAllLanes, (__m512i)first));
  _mm_storeu_si128(halves + 1, _mm512_maskz_cvtepi32_epi8(kAllLanes, (__m512i)second));
}
