#ifdef __x86_64__
#include <immintrin.h>

#include "caffe/ops/int8/host/targets/target.hpp"

CAFFE_BEGIN_TARGET("avx2,fma,avxvnni")
namespace caffe::ops::int8::host {
namespace {

#include "caffe/ops/int8/host/targets/avx2_vectors.inc"

constexpr std::string_view kInstructionSet = "avx_vnni";
constexpr int kTileRows = 6;
constexpr int kElements = 4;
constexpr int kByteBias = 0;

Words Dot(Words sums, Words x, Words weights) {
  return (Words)_mm256_dpbusd_avx_epi32((__m256i)sums, (__m256i)x, (__m256i)weights);
}
Words DotPairs(Words sums, Words x, Words weights) {
  return (Words)_mm256_dpwssd_avx_epi32((__m256i)sums, (__m256i)x, (__m256i)weights);
}

#include "caffe/ops/int8/host/targets/kernels.inc"
#include "caffe/ops/int8/host/targets/sliding.inc"

}  // namespace
}  // namespace caffe::ops::int8::host
CAFFE_END_TARGET

const caffe::ops::int8::host::Kernels& caffe::ops::int8::host::AvxVnniKernels() {
  return kSlidingKernels;
}
#endif
