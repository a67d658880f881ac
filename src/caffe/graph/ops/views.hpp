// Values whose elements are those of another, in a regular pattern.
#pragma once

#include <vector>

#include "caffe/graph/op.hpp"

namespace caffe::graph {

/// Axis i of the result is axis order[i] of x. Nothing is copied if a layout allows that.
Value Permute(Value x, const std::vector<int>& order);
/// Null unless the node is a permutation.
const std::vector<int>* OrderOf(const Node& node);

/// `count` entries of an axis, from `start` on. The step may be negative.
struct AxisRange {
  Index start;
  Index count;
  Index step = 1;
};
/// One for each axis.
using AxisRanges = std::vector<AxisRange>;

AxisRanges AllOf(const Shape& shape);
Value Slice(Value x, const AxisRanges& ranges);
/// The value of `shape` whose slice is x, and which is `fill` elsewhere.
Value Unslice(Value x, const Shape& shape, const AxisRanges& ranges, double fill);

/// x, so many times over along the axis.
Value Tile(Value x, int axis, Index times);

}  // namespace caffe::graph
