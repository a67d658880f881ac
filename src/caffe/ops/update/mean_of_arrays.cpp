#include "caffe/ops/update/mean_of_arrays.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>

namespace caffe::ops {
namespace {

/// The sums of one block stay in the first-level cache.
constexpr Index kMeanBlock = 2048;
constexpr Index kParallelMeanFrom = 1 << 17;

// The codecs select by masks instead of branching, so that loops over them are vectorised.

constexpr std::uint32_t SelectBits(bool condition, std::uint32_t if_true, std::uint32_t if_false) {
  const std::uint32_t mask = 0U - static_cast<std::uint32_t>(condition);
  return (if_true & mask) | (if_false & ~mask);
}

constexpr std::int32_t kFloatInfinityBits = 0x7f800000;

template <typename T>
struct PlainCodec {
  using Stored = T;
  using Real = T;
  static T Widen(T value) { return value; }
  static T Narrow(T value) { return value; }
};

/// The upper half of a float. Rounds to nearest, ties to even.
struct BFloat16Codec {
  using Stored = std::uint16_t;
  using Real = float;

  static float Widen(Stored bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

  static Stored Narrow(float value) {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    const bool is_nan = static_cast<std::int32_t>(bits & 0x7fffffff) > kFloatInfinityBits;
    return static_cast<Stored>(
        SelectBits(is_nan, 0x7fc0, (bits + 0x7fff + (bits >> 16 & 1)) >> 16));
  }
};

/// IEEE 754's binary16. Rounds to nearest, ties to even.
struct HalfCodec {
  using Stored = std::uint16_t;
  using Real = float;

  /// What a float's exponent field has more than that of the same number in half precision.
  static constexpr std::uint32_t kBiasDifference = (127 - 15) << 23;

  static float Widen(Stored bits) {
    const std::int32_t magnitude = bits & 0x7fff;
    const std::uint32_t normal = (static_cast<std::uint32_t>(magnitude) << 13) + kBiasDifference;
    const auto subnormal = std::bit_cast<std::uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
    const std::uint32_t finite = SelectBits(magnitude < 0x400, subnormal, normal);
    const std::uint32_t sign = (bits & 0x8000U) << 16;
    return std::bit_cast<float>(sign | finite |
                                SelectBits(magnitude >= 0x7c00, kFloatInfinityBits, 0));
  }

  static Stored Narrow(float value) {
    const auto bits = std::bit_cast<std::uint32_t>(value);
    const auto magnitude = static_cast<std::int32_t>(bits & 0x7fffffff);
    const std::uint32_t normal = (magnitude - kBiasDifference + 0xfff + (bits >> 13 & 1)) >> 13;
    // Floats just above 0.5 lie as far apart as the subnormal halves, so the addition rounds.
    const std::uint32_t subnormal =
        std::bit_cast<std::uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) & 0x7ff;
    const std::uint32_t finite =
        SelectBits(magnitude < std::bit_cast<std::int32_t>(0x1p-14F), subnormal, normal);
    const std::uint32_t special = SelectBits(magnitude > kFloatInfinityBits, 0x7e00, 0x7c00);
    const bool is_special = magnitude >= std::bit_cast<std::int32_t>(0x1p16F);
    return static_cast<Stored>((bits >> 16 & 0x8000) | SelectBits(is_special, special, finite));
  }
};

template <typename From, typename To>
void MeanOfBlock(Index first, Index count, const HostArrays& sources, const HostArrays& targets) {
  using Real = typename From::Real;
  std::array<Real, kMeanBlock> block{};
  Real* const sums = block.data();
  for (const std::byte* address : sources.addresses) {
    const auto* const source = reinterpret_cast<const typename From::Stored*>(address) + first;
#pragma omp simd
    for (Index i = 0; i < count; ++i) sums[i] += From::Widen(source[i]);
  }
  const auto target = [&](std::byte* address) {
    return reinterpret_cast<typename To::Stored*>(address) + first;
  };
  auto* const means = target(targets.addresses.front());
  const Real factor = 1 / static_cast<Real>(sources.addresses.size());
#pragma omp simd
  for (Index i = 0; i < count; ++i) means[i] = To::Narrow(sums[i] * factor);
  for (std::byte* address : targets.addresses.subspan(1)) {
    std::memcpy(target(address), means, count * sizeof(*means));
  }
}

template <typename From, typename To>
void MeanWithCodecs(Index count, const HostArrays& sources, const HostArrays& targets) {
#pragma omp parallel for if (count >= kParallelMeanFrom)
  for (Index first = 0; first < count; first += kMeanBlock) {
    MeanOfBlock<From, To>(first, std::min(kMeanBlock, count - first), sources, targets);
  }
}

template <typename Action>
void WithFloatCodec(DataType type, const Action& action) {
  if (type == DataType::kHalf) return action(HalfCodec());
  if (type == DataType::kBFloat16) return action(BFloat16Codec());
  action(PlainCodec<float>());
}

}  // namespace

void MeanOfArrays(Index count, const HostArrays& sources, const HostArrays& targets) {
  if (sources.type == DataType::kDouble) {
    return MeanWithCodecs<PlainCodec<double>, PlainCodec<double>>(count, sources, targets);
  }
  WithFloatCodec(sources.type, [&]<typename From>(From) {
    WithFloatCodec(targets.type,
                   [&]<typename To>(To) { MeanWithCodecs<From, To>(count, sources, targets); });
  });
}

}  // namespace caffe::ops
