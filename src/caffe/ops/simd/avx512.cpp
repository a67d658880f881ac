#ifdef __x86_64__
#include <immintrin.h>

#include "caffe/ops/simd/target.hpp"

CAFFE_BEGIN_TARGET("avx512f,avx512dq,avx512bw,avx512vl,fma")
namespace caffe::ops::simd {
namespace {

constexpr std::string_view kInstructionSet = "avx512";
constexpr bool kSkipsZeros = true;
using Vector = float __attribute__((vector_size(64)));
using Integers = std::int32_t __attribute__((vector_size(sizeof(Vector))));

constexpr __mmask16 FirstLanes(int count) { return static_cast<__mmask16>((1 << count) - 1); }
Vector LoadFirst(const float* from, int count) {
  return _mm512_maskz_loadu_ps(FirstLanes(count), from);
}
void StoreFirst(float* to, int count, Vector v) { _mm512_mask_storeu_ps(to, FirstLanes(count), v); }
Vector MultiplyAdd(Vector a, Vector b, Vector c) { return _mm512_fmadd_ps(a, b, c); }
// GCC 12 warns of an uninitialised value inside its own unmasked forms.
Vector Max(Vector a, Vector b) { return _mm512_maskz_max_ps(FirstLanes(16), a, b); }
Vector Min(Vector a, Vector b) { return _mm512_maskz_min_ps(FirstLanes(16), a, b); }
Vector Sqrt(Vector v) { return _mm512_maskz_sqrt_ps(FirstLanes(16), v); }
void AddProduct(Vector& sum, Vector a, Vector b) { sum = MultiplyAdd(a, b, sum); }
Vector Permute(Vector v, Integers lanes) {
  return _mm512_maskz_permutexvar_ps(FirstLanes(16), reinterpret_cast<__m512i>(lanes), v);
}
std::uint64_t NonZeroLanes(Vector v) { return _mm512_cmp_ps_mask(v, Vector{}, _CMP_NEQ_UQ); }

#include "caffe/ops/simd/kernels.inc"

}  // namespace
}  // namespace caffe::ops::simd
CAFFE_END_TARGET

const caffe::ops::simd::Kernels& caffe::ops::simd::Avx512Kernels() { return kKernels; }
#endif
