// As plain_vectors.inc, in AVX2.

using Reals = float __attribute__((vector_size(32)));
using Words = std::int32_t __attribute__((vector_size(32)));
using Bytes = std::uint8_t __attribute__((vector_size(32)));

Reals Fma(Reals a, Reals b, Reals c) { return _mm256_fmadd_ps(a, b, c); }
Reals Clamp(Reals v, Reals low, Reals high) { return _mm256_min_ps(_mm256_max_ps(v, low), high); }

/// With the intrinsic, GCC moves the sums of a tile from register to register.
[[maybe_unused]] Words Accumulate(Words sums, __m256i terms) {
  asm("vpaddd %1, %0, %0" : "+x"(sums) : "x"(terms));
  return sums;
}

Words LoadBytes(const std::uint8_t* from) {
  return (Words)_mm256_cvtepu8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from)));
}
Words LoadSignedPairs(const void* from) {
  return (Words)_mm256_cvtepi8_epi16(_mm_loadu_si128(static_cast<const __m128i*>(from)));
}
Bytes NearestBytes(const Reals (&steps)[4], int zero_point) {
  __m256i nearest[4];
  CAFFE_UNROLLED
  for (int i = 0; i < 4; ++i) nearest[i] = _mm256_cvtps_epi32(steps[i]);
  const __m256i zero = _mm256_set1_epi16(static_cast<std::int16_t>(zero_point));
  const __m256i first = _mm256_adds_epi16(_mm256_packs_epi32(nearest[0], nearest[1]), zero);
  const __m256i second = _mm256_adds_epi16(_mm256_packs_epi32(nearest[2], nearest[3]), zero);
  return (Bytes)_mm256_permutevar8x32_epi32(_mm256_packus_epi16(first, second),
                                            _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

[[maybe_unused]] Words LoadToInterleave(const std::uint8_t* from) {
  const __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i*>(from));
  const __m256i widening = _mm256_setr_epi16(0, 1, 2, 3, 8, 9, 10, 11, 4, 5, 6, 7, 12, 13, 14, 15) |
                           _mm256_set1_epi16(INT16_MIN);
  return (Words)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(bytes), widening);
}
[[maybe_unused]] void Interleave(Words first, Words second, Words (&words)[2]) {
  words[0] = (Words)_mm256_unpacklo_epi16((__m256i)first, (__m256i)second);
  words[1] = (Words)_mm256_unpackhi_epi16((__m256i)first, (__m256i)second);
}
