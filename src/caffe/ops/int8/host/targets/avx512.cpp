#ifdef __x86_64__
#include <immintrin.h>

#include "caffe/ops/int8/host/targets/target.hpp"

CAFFE_BEGIN_TARGET("avx512f,avx512bw,fma")
namespace caffe::ops::int8::host {
namespace {

#include "caffe/ops/int8/host/targets/avx512_vectors.inc"

constexpr std::string_view kInstructionSet = "avx512";
constexpr int kElements = 2;
constexpr int kByteBias = 0;

Words Dot(Words sums, Words x, Words weights) {
  return (Words)_mm512_add_epi32((__m512i)sums, _mm512_madd_epi16((__m512i)x, (__m512i)weights));
}
Words DotPairs(Words sums, Words x, Words weights) { return Dot(sums, x, weights); }

#include "caffe/ops/int8/host/targets/kernels.inc"
#include "caffe/ops/int8/host/targets/sliding.inc"

}  // namespace
}  // namespace caffe::ops::int8::host
CAFFE_END_TARGET

const caffe::ops::int8::host::Kernels& caffe::ops::int8::host::Avx512Kernels() {
  return kSlidingKernels;
}
#endif
