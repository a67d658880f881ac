// How the operand of Scale and Bias, a parameter or a second bottom, lines up with the first
// bottom.
#pragma once

#include "caffe/base/shape.hpp"
#include "caffe/graph/graph.hpp"

namespace caffe {

/// The shape of an operand that spans `num_axes` axes of `shape` from `axis` on; -1 means all the
/// rest.
Shape BroadcastOperandShape(const Shape& shape, int axis, int num_axes);

/// The axes that the operand spans. Throws ConfigError unless `operand` has the extents of `shape`
/// from `axis` on.
graph::AxisSpan BroadcastAxes(const Shape& shape, int axis, const Shape& operand);

/// Throws ConfigError if a `num_axes` other than the default contradicts the axes of `shape` that a
/// second bottom has `covered`.
void CheckAxesOfSecondBottom(const Shape& shape, graph::AxisSpan covered, int num_axes);

}  // namespace caffe
