// As plain_vectors.inc, in AVX2.

using Reals = float __attribute__((vector_size(32)));
using Words = std::int32_t __attribute__((vector_size(32)));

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
void StoreBytes(std::uint8_t* to, Words first, Words second) {
  const __m256i pairs = _mm256_packs_epi32((__m256i)first, (__m256i)second);
  const __m128i bytes =
      _mm_packus_epi16(_mm256_castsi256_si128(pairs), _mm256_extracti128_si256(pairs, 1));
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm_shuffle_epi32(bytes, 0xd8));
}
