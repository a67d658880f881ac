#include "caffe/ops/int8/host/targets/target.hpp"

namespace caffe::ops::int8::host {
namespace {

constexpr int kVectorBytes = 16;
#include "caffe/ops/int8/host/targets/plain_vectors.inc"

constexpr std::string_view kInstructionSet = "portable";
constexpr int kTileRows = 4;
constexpr int kElements = 2;
constexpr int kByteBias = 0;

Words Dot(Words sums, Words x, Words weights) {
  using Wrapping = std::uint32_t __attribute__((vector_size(kVectorBytes)));
  const auto low = [](Words pairs) { return (Words)((Wrapping)pairs << 16) >> 16; };
  return (Words)((Wrapping)sums + (Wrapping)(low(x) * low(weights) + (x >> 16) * (weights >> 16)));
}

#include "caffe/ops/int8/host/targets/kernels.inc"

}  // namespace

const Kernels& PortableKernels() { return kKernels; }

}  // namespace caffe::ops::int8::host
