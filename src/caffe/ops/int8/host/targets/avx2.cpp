#ifdef __x86_64__
#include <immintrin.h>

#include "caffe/ops/int8/host/targets/target.hpp"

CAFFE_BEGIN_TARGET("avx2,fma")
namespace caffe::ops::int8::host {
namespace {

#include "caffe/ops/int8/host/targets/avx2_vectors.inc"

constexpr std::string_view kInstructionSet = "avx2";
constexpr int kTileRows = 6;
constexpr int kElements = 2;
constexpr int kByteBias = 0;

/// The instruction for bytes, vpmaddubsw, can saturate: see avx2_small.cpp.
Words Dot(Words sums, Words x, Words weights) {
  return Accumulate(sums, _mm256_madd_epi16((__m256i)x, (__m256i)weights));
}
Words DotPairs(Words sums, Words x, Words weights) { return Dot(sums, x, weights); }

#include "caffe/ops/int8/host/targets/kernels.inc"
#include "caffe/ops/int8/host/targets/sliding.inc"

}  // namespace
}  // namespace caffe::ops::int8::host
CAFFE_END_TARGET

const caffe::ops::int8::host::Kernels& caffe::ops::int8::host::Avx2Kernels() {
  return kSlidingKernels;
}
#endif
