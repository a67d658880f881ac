#include "caffe/ops/simd/target.hpp"

namespace caffe::ops::simd {
namespace {

constexpr std::string_view kInstructionSet = "portable";
constexpr bool kSkipsZeros = false;
using Vector = float __attribute__((vector_size(16)));
using Integers = std::int32_t __attribute__((vector_size(sizeof(Vector))));

Vector LoadFirst(const float* from, int count) {
  return Vector{from[0], count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
}
void StoreFirst(float* to, int count, Vector v) {
  to[0] = v[0];
  if (count > 1) to[1] = v[1];
  if (count > 2) to[2] = v[2];
}
Vector MultiplyAdd(Vector a, Vector b, Vector c) { return a * b + c; }
Vector Max(Vector a, Vector b) { return a > b ? a : b; }
Vector Min(Vector a, Vector b) { return a < b ? a : b; }
Vector Sqrt(Vector v) {
  return Vector{std::sqrt(v[0]), std::sqrt(v[1]), std::sqrt(v[2]), std::sqrt(v[3])};
}
void AddProduct(Vector& sum, Vector a, Vector b) { sum = MultiplyAdd(a, b, sum); }
Vector Permute(Vector v, Integers lanes) {
  return Vector{v[lanes[0]], v[lanes[1]], v[lanes[2]], v[lanes[3]]};
}
std::uint64_t NonZeroLanes(Vector v) {
  const Integers bits = (v != 0) & Integers{1, 2, 4, 8};
  return bits[0] | bits[1] | bits[2] | bits[3];
}

#include "caffe/ops/simd/kernels.inc"

}  // namespace

const Kernels& PortableKernels() { return kKernels; }

}  // namespace caffe::ops::simd
