#include "support/int8_kernels.hpp"

#include "caffe/ops/int8/host/targets/target.hpp"

namespace caffe::ops::int8::host {
namespace {

template <typename Element, typename Vector>
Vector ModelledDot(Vector sums, Vector x, Vector weights) {
  for (size_t lane = 0; lane < sizeof(Vector) / kWordBytes; ++lane) {
    for (int shift = 0; shift < 32; shift += 8) {
      sums[lane] +=
          static_cast<Element>(x[lane] >> shift) * static_cast<std::int8_t>(weights[lane] >> shift);
    }
  }
  return sums;
}

namespace modelled_vnni {
constexpr int kVectorBytes = 16;
#include "caffe/ops/int8/host/targets/plain_vectors.inc"
constexpr std::string_view kInstructionSet = "modelled vnni";
constexpr int kTileRows = 6;
constexpr int kElements = 4;
constexpr int kByteBias = 0;
Words Dot(Words sums, Words x, Words weights) {
  return ModelledDot<std::uint8_t>(sums, x, weights);
}
#include "caffe/ops/int8/host/targets/kernels.inc"
}  // namespace modelled_vnni

namespace modelled_arm {
constexpr int kVectorBytes = 16;
#include "caffe/ops/int8/host/targets/plain_vectors.inc"  // NOLINT(*-duplicate-include)
constexpr std::string_view kInstructionSet = "modelled arm_dot";
constexpr int kTileRows = 8;
constexpr int kElements = 4;
constexpr int kByteBias = 128;
Words Dot(Words sums, Words x, Words weights) { return ModelledDot<std::int8_t>(sums, x, weights); }
#include "caffe/ops/int8/host/targets/kernels.inc"  // NOLINT(*-duplicate-include)
}  // namespace modelled_arm

}  // namespace

const Kernels& ModelledVnniKernels() { return modelled_vnni::kKernels; }
const Kernels& ModelledArmKernels() { return modelled_arm::kKernels; }

}  // namespace caffe::ops::int8::host
