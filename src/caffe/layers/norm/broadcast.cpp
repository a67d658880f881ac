#include "caffe/layers/norm/broadcast.hpp"

#include "caffe/base/error.hpp"

namespace caffe {

Shape BroadcastOperandShape(const Shape& shape, int axis, int num_axes) {
  if (num_axes == 0) return {};
  const int first = shape.CanonicalAxis(axis);
  const int available = shape.rank() - first;
  if (num_axes < -1 || num_axes > available) {
    throw ConfigError(
        "num_axes is {}, but the bottom ({}) has {} axes from axis {} on. Give at most that many, "
        "or -1 for all of them",
        num_axes, shape, available, first);
  }
  return shape.Axes(first, num_axes == -1 ? shape.rank() : first + num_axes);
}

graph::AxisSpan BroadcastAxes(const Shape& shape, int axis, const Shape& operand) {
  const int first = operand.rank() == 0 ? 0 : shape.CanonicalAxis(axis);
  const int last = first + operand.rank();
  if (last > shape.rank() || shape.Axes(first, last) != operand) {
    throw ConfigError(
        "the operand ({}) does not match the first bottom ({}) from axis {} on. Change `axis`, or "
        "reshape one of them",
        operand, shape, first);
  }
  return {first, last};
}

void CheckAxesOfSecondBottom(const Shape& shape, graph::AxisSpan covered, int num_axes) {
  const int rank = covered.last - covered.first;
  const bool reaches_end = num_axes == -1 && covered.last == shape.rank();
  if (num_axes == 1 || num_axes == rank || reaches_end) return;
  throw ConfigError(
      "num_axes is {}, but has no effect: the second bottom takes the parameter's place, and has "
      "{} "
      "axes. Remove num_axes, or reshape that bottom",
      num_axes, rank);
}

}  // namespace caffe
