#ifdef __aarch64__
#include "caffe/ops/int8/host/targets/target.hpp"

#ifdef __clang__
CAFFE_BEGIN_TARGET("dotprod")
#else
CAFFE_BEGIN_TARGET("arch=armv8.2-a+dotprod")
#endif
namespace caffe::ops::int8::host {
namespace {

constexpr int kVectorBytes = 16;
#include "caffe/ops/int8/host/targets/plain_vectors.inc"

constexpr std::string_view kInstructionSet = "arm_dot";
constexpr int kTileRows = 8;
constexpr int kElements = 4;
/// Both factors are signed.
constexpr int kByteBias = 128;

/// Not the intrinsic, which Clang before 16 declares only if the whole file may use it.
Words Dot(Words sums, Words x, Words weights) {
  asm("sdot %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(x), "w"(weights));
  return sums;
}

#include "caffe/ops/int8/host/targets/kernels.inc"

}  // namespace
}  // namespace caffe::ops::int8::host
CAFFE_END_TARGET

const caffe::ops::int8::host::Kernels& caffe::ops::int8::host::ArmDotKernels() { return kKernels; }
#endif
