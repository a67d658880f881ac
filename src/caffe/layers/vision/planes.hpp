#pragma once

#include <string_view>

#include "caffe/base/error.hpp"
#include "caffe/base/shape.hpp"

namespace caffe {

/// Throws ConfigError unless a bottom of this shape is a batch of 2-D images. `role` says which
/// bottom it is.
inline void RequirePlanes(const Shape& bottom, std::string_view role = "the bottom") {
  if (bottom.rank() != 4) {
    throw ConfigError("{} ({}) must have 4 axes: batch, channels, rows and columns", role, bottom);
  }
}

/// With axes of 1 appended, as a fork's layer shapes its tops by num, channels, height and width.
inline Shape WithFourAxes(Shape shape) {
  while (shape.rank() < 4) shape.push_back(1);
  return shape;
}

}  // namespace caffe
