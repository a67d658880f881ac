// As plain_vectors.inc, in AVX-512. GCC 12 warns of its own headers in the forms without a mask.

constexpr int kTileRows = 8;
constexpr __mmask16 kAllLanes = 0xffff;
using Reals = float __attribute__((vector_size(64)));
using Words = std::int32_t __attribute__((vector_size(64)));
using Bytes = std::uint8_t __attribute__((vector_size(64)));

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
Bytes NearestBytes(const Reals (&steps)[4], int zero_point) {
  __m512i nearest[4];
  CAFFE_UNROLLED
  for (int i = 0; i < 4; ++i) {
    nearest[i] = _mm512_maskz_cvtps_epi32(kAllLanes, steps[i]);
  }
  const __m512i zero = _mm512_set1_epi16(static_cast<std::int16_t>(zero_point));
  const __m512i first = _mm512_adds_epi16(_mm512_packs_epi32(nearest[0], nearest[1]), zero);
  const __m512i second = _mm512_adds_epi16(_mm512_packs_epi32(nearest[2], nearest[3]), zero);
  const Words order = {0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15};
  return (Bytes)_mm512_maskz_permutexvar_epi32(kAllLanes, (__m512i)order,
                                               _mm512_packus_epi16(first, second));
}

Words LoadToInterleave(const std::uint8_t* from) {
  const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
  return (Words)_mm512_cvtepu8_epi16(
      _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
}
void Interleave(Words first, Words second, Words (&words)[2]) {
  words[0] = (Words)_mm512_unpacklo_epi16((__m512i)first, (__m512i)second);
  words[1] = (Words)_mm512_unpackhi_epi16((__m512i)first, (__m512i)second);
}
