// What bytes stand for, and how reals become bytes. Each step here is one operation of IEEE 754, so
// every back end can give the same bits.
#pragma once

#include <algorithm>
#include <cmath>
#include <compare>
#include <cstdint>
#include <limits>
#include <optional>

namespace caffe::ops::int8 {

inline constexpr int kLargestByte = 255;

/// The byte b stands for scale * (b - zero_point).
struct Quantization {
  float scale = 1;
  int zero_point = 0;

  /// The nearest byte, ties going to an even distance from the zero point. NaN gives 0.
  std::uint8_t ByteOf(float real) const {
    const float byte = std::nearbyint(real * (1 / scale)) + static_cast<float>(zero_point);
    return static_cast<std::uint8_t>(byte > 0 ? std::min<float>(byte, kLargestByte) : 0);
  }
  /// An explicit multiply-add, since a compiler may fuse a plain product with a sum that follows.
  float RealOf(std::uint8_t byte) const {
    return std::fma(static_cast<float>(byte - zero_point), scale, 0.0F);
  }

  // NOLINTNEXTLINE(modernize-use-nullptr): it takes the 0 that orderings compare with for one.
  std::partial_ordering operator<=>(const Quantization&) const = default;
};

/// A clamp, such as a ReLU, and then a quantization.
struct Rounding {
  Quantization to;
  float low = -std::numeric_limits<float>::infinity();
  float high = std::numeric_limits<float>::infinity();
};

/// What an op does to each real before it stores it, in this order. These are the very operations
/// of the layers that they stand for, so fusing them changes no bit.
struct Epilogue {
  /// To a byte and back.
  std::optional<Rounding> early;
  /// Adds the element of another tensor, which holds such bytes.
  std::optional<Quantization> residual;
  /// Without this, the result is a float.
  std::optional<Rounding> result;
};

/// An Epilogue as kernels take it: `finish_t` in device/finish.clh.
struct Finish {
  /// A Rounding, whose bounds are whole steps from the zero point. Rounding is monotonic, so it
  /// makes no difference that kernels clamp after they scale.
  struct Steps {
    float scale = 1;
    float inverse = 1;
    float low = 0;
    float high = 0;
    std::int32_t zero_point = 0;
    std::int32_t is_used = 0;
  };

  explicit Finish(const Epilogue& epilogue)
      : early(StepsOf(epilogue.early)),
        residual(epilogue.residual ? StepsOf(Rounding{*epilogue.residual}) : Steps()),
        result(StepsOf(epilogue.result)) {}

  static Steps StepsOf(const std::optional<Rounding>& rounding) {
    if (!rounding) return {};
    const Quantization& to = rounding->to;
    const auto steps = [&](float real) {
      return static_cast<float>(to.ByteOf(real) - to.zero_point);
    };
    return {to.scale, 1 / to.scale, steps(rounding->low), steps(rounding->high), to.zero_point, 1};
  }

  Steps early;
  Steps residual;
  Steps result;
};

}  // namespace caffe::ops::int8
