// Values whose elements are those of another, in a regular pattern.
#pragma once

#include <vector>

#include "caffe/graph/op.hpp"
#include "caffe/ops/copy/strides.hpp"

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
/// Null unless the node is a Slice, and an Unslice that fills with zeros.
const AxisRanges* RangesOfSlice(const Node& node);
const AxisRanges* RangesAmongZeros(const Node& node);

/// Some elements of a value, none of them twice. The view is simplified, and row-major.
struct Viewing {
  static Viewing Of(Value x) { return {x, ops::DenseView(x.shape().count())}; }

  bool takes_all() const { return CountOf(view) == whole.shape().count(); }
  bool is_plain() const { return view == Of(whole).view; }

  Value whole;
  ops::View view;
};

/// Those elements, in `shape`. Nothing is copied if a layout allows that. It has no gradient, and
/// so is for passes.
Value Viewed(const Viewing& viewing, const Shape& shape);

/// x, so many times over along the axis.
Value Tile(Value x, int axis, Index times);

}  // namespace caffe::graph
