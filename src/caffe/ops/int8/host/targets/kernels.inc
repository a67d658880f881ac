// The kernels of kernels.hpp. The including file has the types and functions of plain_vectors.inc,
// Dot, and the constants that the table at the end names.

constexpr Index kLanes = sizeof(Words) / kWordBytes;
constexpr Index kPanel = 2 * kLanes;
constexpr Index kRowBytes = kPanel * kWordBytes;

/// For sums that may wrap around, and for shifts.
using Bits = std::uint32_t __attribute__((vector_size(sizeof(Words))));
using Pairs = std::uint16_t __attribute__((vector_size(sizeof(Words))));

template <typename T>
T Load(const void* from) {
  T value;
  std::memcpy(&value, from, sizeof(T));
  return value;
}
template <typename T>
void Store(void* to, T value) {
  std::memcpy(to, &value, sizeof(T));
}

Reals Splat(float value) { return value - Reals{}; }
Reals ToReals(Words words) { return __builtin_convertvector(words, Reals); }

/// `from`, or if it has less than a panel, a copy that zeros fill up.
template <typename T>
const T* WholePanel(const T* from, Index count, T (&copy)[kPanel]) {
  if (count == kPanel) return from;
  std::memset(copy, 0, sizeof(copy));
  std::memcpy(copy, from, count * sizeof(T));
  return copy;
}

#include "caffe/ops/int8/host/targets/finish.inc"
#include "caffe/ops/int8/host/targets/multiply.inc"
#include "caffe/ops/int8/host/targets/winograd.inc"

constexpr Kernels kKernels = {
    .name = kInstructionSet,
    .panel = kPanel,
    .elements = kElements,
    .byte_bias = kByteBias,
    .prepare = Prepare,
    .multiply = Multiply<Operands::kWide>,
    .multiply_narrow = Multiply < kElements == 2 ? Operands::kNarrow : Operands::kWide >,
    .spread = Spread,
    .multiply_channels = Multiply<Operands::kByChannel>,
    .transform_tile = TransformTile,
    .untransform_sums = UntransformSums,
    .finish = FinishSums,
    .convert = ConvertElements,
};
