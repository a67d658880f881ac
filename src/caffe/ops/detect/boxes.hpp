// The arithmetic of boxes on the host. ops/detect/boxes.clh is the device's half.
//
// A `border` is added to widths and heights: 1 where a box's corners are pixels that belong to it.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>

#include "caffe/core/tensor.hpp"

namespace caffe::ops {

/// Left, top, right and bottom.
template <typename T>
using Box = std::array<T, 4>;

/// How four offsets move a prior box. The numbers are those of PriorBoxParameter.CodeType.
enum class BoxCode : std::int32_t {
  kCorner = 1,      ///< They are added to the corners.
  kCenterSize = 2,  ///< Two move the centre, in sizes; two are logarithms of factors on the size.
  kCornerSize = 3,  ///< They are added to the corners, in sizes.
};

/// Four elements of a host tensor.
template <typename T>
Box<T> BoxAt(const Tensor& tensor, Index first, Index step = 1) {
  const T* values = tensor.host<const T>().data() + first;
  return {values[0], values[step], values[2 * step], values[3 * step]};
}

template <typename T>
T AreaOf(const Box<T>& box, T border = 0) {
  return (box[2] - box[0] + border) * (box[3] - box[1] + border);
}

/// Whether it is finite, and does not end before it begins.
inline bool IsSound(const Box<double>& box) {
  return box[0] <= box[2] && box[1] <= box[3] && std::isfinite(AreaOf(box));
}

template <typename T>
T SharedArea(const Box<T>& a, const Box<T>& b, T border = 0) {
  const T width = std::min(a[2], b[2]) - std::max(a[0], b[0]) + border;
  const T height = std::min(a[3], b[3]) - std::max(a[1], b[1]) + border;
  return std::max(width, T{0}) * std::max(height, T{0});
}

/// Intersection over union.
template <typename T>
T OverlapOf(const Box<T>& a, const Box<T>& b, T border = 0) {
  const T shared = SharedArea(a, b, border);
  return shared > 0 ? shared / (AreaOf(a, border) + AreaOf(b, border) - shared) : 0;
}

/// To the box from (0, 0) to (right, bottom).
template <typename T>
void CutBox(Box<T>& box, T right, T bottom) {
  for (int k = 0; k < 4; ++k) {
    box[k] = std::max(std::min(box[k], k % 2 == 0 ? right : bottom), T{0});
  }
}

/// `box` as shares of `frame`.
template <typename T>
Box<T> BoxWithin(const Box<T>& frame, Box<T> box) {
  for (int k = 0; k < 4; ++k) box[k] = (box[k] - frame[k % 2]) / (frame[k % 2 + 2] - frame[k % 2]);
  return box;
}

template <typename T>
Box<T> MoveBox(BoxCode code, const Box<T>& box, const Box<T>& offsets, T border = 0) {
  Box<T> moved{};
  for (int low = 0, high = 2; low < 2; ++low, ++high) {
    const T size = box[high] - box[low] + border;
    if (code == BoxCode::kCenterSize) {
      const T centre = box[low] + size / 2 + offsets[low] * size;
      const T reach = std::exp(offsets[high]) * size / 2;
      moved[low] = centre - reach;
      moved[high] = centre + reach;
    } else {
      const T unit = code == BoxCode::kCornerSize ? size : 1;
      moved[low] = box[low] + offsets[low] * unit;
      moved[high] = box[high] + offsets[high] * unit;
    }
  }
  return moved;
}

/// The offsets with which MoveBox takes `from` to `to`.
template <typename T>
Box<T> OffsetsBetween(BoxCode code, const Box<T>& from, const Box<T>& to) {
  Box<T> offsets{};
  for (int low = 0, high = 2; low < 2; ++low, ++high) {
    const T size = from[high] - from[low];
    if (code == BoxCode::kCenterSize) {
      offsets[low] = (to[low] - from[low] + (to[high] - from[high])) / (2 * size);
      offsets[high] = std::log((to[high] - to[low]) / size);
    } else {
      const T unit = code == BoxCode::kCornerSize ? size : 1;
      offsets[low] = (to[low] - from[low]) / unit;
      offsets[high] = (to[high] - from[high]) / unit;
    }
  }
  return offsets;
}

}  // namespace caffe::ops
