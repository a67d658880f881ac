// Work along one axis of a row-major tensor. lines.clh and teams.clh are the device's half.
#pragma once

#include "caffe/core/context.hpp"

namespace caffe::ops {

/// A tensor seen as outer x length x inner. A line is the `length` elements that differ only in
/// the middle coordinate: a row if `inner` is 1, the channels of one pixel in an image.
struct Lines {
  Index outer = 1;
  Index length = 1;
  Index inner = 1;

  /// `axis` may count from the end. Throws ConfigError if `shape` has no such axis.
  static Lines Along(const Shape& shape, int axis);
  /// One line for each entry of the axes before `axis`.
  static Lines Rows(const Shape& shape, int axis = 1) {
    return {shape.count(0, axis), shape.count(axis), 1};
  }

  Index count() const { return outer * inner; }
  /// Where element `k` of line number `line` lies.
  Index At(Index line, Index k) const { return (line / inner * length + k) * inner + line % inner; }
  /// Kernels receive a `lines_t`.
  void Bind(Arguments& arguments) const;
};

/// How a kernel's items share out lines: a work-group for each long one, else an item for each.
struct Teams {
  Teams(const Context& ctx, const Lines& lines, DataType type);

  Specialization specialization;
  Grid grid;
};

}  // namespace caffe::ops
