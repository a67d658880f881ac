// Element types. Integers are computed as doubles, which hold every one up to 2^53.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <string_view>

#include "caffe/element_type.hpp"

namespace caffe {

inline constexpr double kLargestExactInteger = 0x1p53;

inline constexpr ElementType kElementTypes[] = {ElementType::kReal, ElementType::kBool,
                                                ElementType::kUint8, ElementType::kInt32,
                                                ElementType::kInt64};

/// Calls `action` with a zero of the type that a caller's arrays have for it.
template <typename Action>
decltype(auto) WithElementType(ElementType type, Action&& action) {
  if (type == ElementType::kBool) return action(false);
  if (type == ElementType::kUint8) return action(std::uint8_t{0});
  if (type == ElementType::kInt32) return action(std::int32_t{0});
  if (type == ElementType::kInt64) return action(std::int64_t{0});
  return action(0.0F);
}

constexpr bool IsInteger(ElementType type) {
  return type != ElementType::kReal && type != ElementType::kBool;
}

constexpr std::string_view NameOf(ElementType type) {
  constexpr std::string_view kNames[] = {"real", "bool", "uint8", "int32", "int64"};
  return kNames[static_cast<int>(type)];
}

/// Rounds towards zero, and saturates: models write the largest int64 for "to the end".
inline std::int64_t ToInt64(double value) {
  if (value >= 0x1p63) return std::numeric_limits<std::int64_t>::max();
  return value > -0x1p63 ? static_cast<std::int64_t>(value)
                         : std::numeric_limits<std::int64_t>::min();
}

/// The value of `type` that a number becomes. The narrow integers wrap around.
inline double Narrowed(double value, ElementType type) {
  switch (type) {
    case ElementType::kReal:
      return value;
    case ElementType::kBool:
      return value != 0 ? 1 : 0;
    case ElementType::kUint8:
      return static_cast<std::uint8_t>(ToInt64(value));
    case ElementType::kInt32:
      return static_cast<std::int32_t>(ToInt64(value));
    case ElementType::kInt64:
      break;
  }
  return static_cast<double>(ToInt64(value));
}

}  // namespace caffe
