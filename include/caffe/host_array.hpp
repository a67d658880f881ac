#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "caffe/element_type.hpp"

namespace caffe {

/// What Net::Run takes and gives: row-major elements that belong to no net. T is float, bool,
/// std::uint8_t, std::int32_t or std::int64_t.
class HostArray {
 public:
  /// Of zeros. Throws Error for a shape that no blob can have.
  explicit HostArray(ElementType type = ElementType::kReal, std::vector<int> shape = {});
  /// Copies as many values as the shape has.
  template <typename T>
  HostArray(const std::vector<int>& shape, const T* values) : HostArray(TypeOf(values), shape) {
    std::copy_n(values, count(), data<T>());
  }

  ElementType type() const { return type_; }
  const std::vector<int>& shape() const { return shape_; }
  int count() const { return count_; }

  /// These throw Error unless T is the array's type.
  template <typename T>
  const T* data() const {
    return static_cast<const T*>(Address(TypeOf(static_cast<const T*>(nullptr))));
  }
  template <typename T>
  T* data() {
    return const_cast<T*>(static_cast<const HostArray*>(this)->data<T>());
  }

 private:
  static ElementType TypeOf(const float* /*values*/) { return ElementType::kReal; }
  static ElementType TypeOf(const bool* /*values*/) { return ElementType::kBool; }
  static ElementType TypeOf(const std::uint8_t* /*values*/) { return ElementType::kUint8; }
  static ElementType TypeOf(const std::int32_t* /*values*/) { return ElementType::kInt32; }
  static ElementType TypeOf(const std::int64_t* /*values*/) { return ElementType::kInt64; }
  const void* Address(ElementType expected) const;

  ElementType type_;
  std::vector<int> shape_;
  int count_;
  std::vector<unsigned char> bytes_;
};

}  // namespace caffe
