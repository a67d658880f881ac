#ifdef __x86_64__
#include <immintrin.h>

#include "caffe/ops/simd/target.hpp"

CAFFE_BEGIN_TARGET("avx2,fma")
namespace caffe::ops::simd {
namespace {

constexpr std::string_view kInstructionSet = "avx2";
constexpr bool kSkipsZeros = true;
using Vector = float __attribute__((vector_size(32)));
using Integers = std::int32_t __attribute__((vector_size(sizeof(Vector))));

__m256i FirstLanes(int count) {
  return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
Vector LoadFirst(const float* from, int count) {
  return _mm256_maskload_ps(from, FirstLanes(count));
}
// A masked store takes AMD's processors several times as long as these.
void StoreFirst(float* to, int count, Vector v) {
  __m128 rest = _mm256_castps256_ps128(v);
  if ((count & 4) != 0) {
    _mm_storeu_ps(to, rest);
    rest = _mm256_extractf128_ps(v, 1);
  }
  if ((count & 2) != 0) {
    _mm_storeu_si64(to + (count & 4), _mm_castps_si128(rest));
    rest = _mm_movehl_ps(rest, rest);
  }
  if ((count & 1) != 0) _mm_store_ss(to + count - 1, rest);
}
Vector Max(Vector a, Vector b) { return _mm256_max_ps(a, b); }
Vector Min(Vector a, Vector b) { return _mm256_min_ps(a, b); }
Vector Sqrt(Vector v) { return _mm256_sqrt_ps(v); }
Vector MultiplyAdd(Vector a, Vector b, Vector c) { return _mm256_fmadd_ps(a, b, c); }
// Left to choose among the instruction's forms, GCC moves sums between the 16 registers, and
// spills.
void AddProduct(Vector& sum, Vector a, Vector b) {
  asm volatile("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
}
Vector Permute(Vector v, Integers lanes) {
  return _mm256_permutevar8x32_ps(v, reinterpret_cast<__m256i>(lanes));
}
std::uint64_t NonZeroLanes(Vector v) {
  return static_cast<unsigned>(_mm256_movemask_ps(_mm256_cmp_ps(v, Vector{}, _CMP_NEQ_UQ)));
}

#include "caffe/ops/simd/kernels.inc"

}  // namespace
}  // namespace caffe::ops::simd
CAFFE_END_TARGET

const caffe::ops::simd::Kernels& caffe::ops::simd::Avx2Kernels() { return kKernels; }
#endif
