#include "caffe/base/shape.hpp"

#include <fmt/ranges.h>

#include <limits>

#include "caffe/base/error.hpp"

namespace caffe {

Index Shape::count(int first, int last) const {
  Index product = 1;
  for (int axis = first; axis < last; ++axis) {
    if (__builtin_mul_overflow(product, extents_[axis], &product)) {
      product = std::numeric_limits<Index>::max();
    }
  }
  return product;
}

int Shape::CanonicalAxis(int axis) const {
  if (axis < -rank() || axis >= rank()) {
    throw ConfigError("there is no axis {} in a blob of shape {}, which has {} axes", axis, *this,
                      rank());
  }
  return axis < 0 ? axis + rank() : axis;
}

Shape Shape::Append(const Shape& tail) const {
  Shape joined = *this;
  joined.extents_.insert(joined.extents_.end(), tail.begin(), tail.end());
  return joined;
}

std::string Shape::ToString() const {
  return extents_.empty() ? "scalar" : fmt::format("{}", fmt::join(extents_, "x"));
}

}  // namespace caffe
