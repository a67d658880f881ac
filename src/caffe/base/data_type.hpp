#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "caffe/base/shape.hpp"

namespace caffe {

/// How elements are stored. The 16-bit types exist on devices only, and compute in float.
enum class DataType { kFloat, kDouble, kHalf, kBFloat16, kInt32, kUint8 };

constexpr Index SizeOf(DataType type) {
  constexpr Index kSizes[] = {4, 8, 2, 2, 4, 1};
  return kSizes[static_cast<int>(type)];
}

constexpr std::string_view NameOf(DataType type) {
  constexpr std::string_view kNames[] = {"float", "double", "half", "bfloat16", "int32", "uint8"};
  return kNames[static_cast<int>(type)];
}

/// The type that arithmetic on `type` is done in: `real` in kernels.
constexpr DataType RealTypeOf(DataType type) {
  return type == DataType::kDouble ? DataType::kDouble : DataType::kFloat;
}

template <typename T>
constexpr DataType DataTypeOf() {
  using Plain = std::remove_const_t<T>;
  if constexpr (std::is_same_v<Plain, float>) {
    return DataType::kFloat;
  } else if constexpr (std::is_same_v<Plain, double>) {
    return DataType::kDouble;
  } else if constexpr (std::is_same_v<Plain, std::int32_t>) {
    return DataType::kInt32;
  } else {
    static_assert(std::is_same_v<Plain, std::uint8_t>, "not an element type of the host");
    return DataType::kUint8;
  }
}

/// Calls `action` with a float or a double zero: `WithRealType(type, [&]<typename T>(T) {...})`.
template <typename Action>
decltype(auto) WithRealType(DataType type, Action&& action) {
  if (type == DataType::kDouble) return action(0.0);
  return action(0.0F);
}

}  // namespace caffe
