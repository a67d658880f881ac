#pragma once

#include <span>

#include "caffe/core/tensor.hpp"

namespace caffe::ops {

/// Reads an optional host tensor, whose entries are all `otherwise` if it is absent. The tensor's
/// memory must outlive this view.
template <typename T>
class OptionalOperand {
 public:
  explicit OptionalOperand(const Tensor& tensor, T otherwise = 0)
      : values_(tensor.host<const T>()), otherwise_(otherwise) {}
  T operator[](Index position) const { return values_.empty() ? otherwise_ : values_[position]; }

 private:
  std::span<const T> values_;
  T otherwise_;
};

}  // namespace caffe::ops
