#include "caffe/base/shape.hpp"

#include <fmt/ranges.h>

#include <limits>

#include "caffe/base/error.hpp"

namespace caffe {

void Shape::push_back(Index extent) {
  if (many_.empty() && few_rank_ < std::ssize(few_)) {
    few_[few_rank_++] = extent;
    return;
  }
  many_.insert(many_.end(), few_.begin(), few_.begin() + few_rank_);
  many_.push_back(extent);
  few_ = {};
  few_rank_ = 0;
}

Index Shape::count(int first, int last) const {
  Index product = 1;
  for (int axis = first; axis < last; ++axis) {
    if (__builtin_mul_overflow(product, (*this)[axis], &product)) {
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
  for (const Index extent : tail) joined.push_back(extent);
  return joined;
}

std::string Shape::ToString() const {
  return rank() == 0 ? "scalar" : fmt::format("{}", fmt::join(*this, "x"));
}

}  // namespace caffe
