// NumPy's broadcasting: shapes line up at their last axes, and an extent of 1 stands for any.
#pragma once

#include "caffe/graph/graph.hpp"

namespace caffe::graph {

/// With leading extents of 1, so that it has at least `rank` axes.
Shape WithLeadingOnes(const Shape& shape, int rank);
/// Throws ConfigError if the two do not broadcast.
Shape CommonShape(const Shape& a, const Shape& b);

/// Throws ConfigError unless x broadcasts to `shape`. It costs nothing where x is repeated only
/// along leading and trailing axes.
Value Expand(Value x, const Shape& shape);
/// All of them, in their common shape.
Values ExpandAll(Values values);
/// The gradient of Expand: the sum over the axes that a value of `shape` is repeated along.
Value SumTo(Value x, const Shape& shape);

}  // namespace caffe::graph
