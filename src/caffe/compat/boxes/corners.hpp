#pragma once

#include <array>

#include "caffe/proto/caffe.pb.h"

namespace caffe {

/// xmin, ymin, xmax and ymax: so `i % 2` is the axis of entry i.
using BoxCorners = std::array<float, 4>;

inline BoxCorners CornersOf(const NormalizedBBox& box) {
  return {box.xmin(), box.ymin(), box.xmax(), box.ymax()};
}

/// Leaves the box's other fields.
template <typename T>
void SetCorners(const T* corners, NormalizedBBox& box) {
  box.set_xmin(static_cast<float>(corners[0]));
  box.set_ymin(static_cast<float>(corners[1]));
  box.set_xmax(static_cast<float>(corners[2]));
  box.set_ymax(static_cast<float>(corners[3]));
}

inline float ExtentAlong(const BoxCorners& box, int axis) { return box[2 + axis] - box[axis]; }

}  // namespace caffe
