#include "caffe/graph/ops/broadcasting.hpp"

#include <algorithm>

#include "caffe/base/error.hpp"
#include "caffe/graph/ops/folds.hpp"
#include "caffe/graph/ops/views.hpp"
#include "caffe/graph/values.hpp"

namespace caffe::graph {
namespace {

/// From the first extent that is not 1 to the last.
AxisSpan SpanOfExtents(const Shape& shape) {
  AxisSpan span{0, shape.rank()};
  while (span.last > 0 && shape[span.last - 1] == 1) --span.last;
  while (span.first < span.last && shape[span.first] == 1) ++span.first;
  return span;
}

/// x has the rank of `shape`.
Value TileWithin(Value x, const Shape& shape, AxisSpan span) {
  for (int axis = span.last - 1; axis >= span.first; --axis) {
    if (x.shape()[axis] != shape[axis]) x = Tile(x, axis, shape[axis]);
  }
  return x;
}

}  // namespace

Shape WithLeadingOnes(const Shape& shape, int rank) {
  Shape ones;
  while (ones.rank() + shape.rank() < rank) ones.push_back(1);
  return ones.Append(shape);
}

Shape CommonShape(const Shape& a, const Shape& b) {
  Shape common = WithLeadingOnes(a, b.rank());
  const Shape other = WithLeadingOnes(b, a.rank());
  for (int axis = 0; axis < common.rank(); ++axis) {
    if (common[axis] == 1) common[axis] = other[axis];
    if (other[axis] != 1 && other[axis] != common[axis]) {
      throw ConfigError("the shapes {} and {} do not broadcast", a, b);
    }
  }
  return common;
}

Value Expand(Value x, const Shape& shape) {
  if (CommonShape(x.shape(), shape) != shape) {
    throw ConfigError("the shape {} does not broadcast to {}", x.shape(), shape);
  }
  if (shape.count() == 0) return Constant(x.graph(), shape, 0);
  if (x.shape().count() == shape.count()) return Reshape(x, shape);
  x = Reshape(x, WithLeadingOnes(x.shape(), shape.rank()));
  const AxisSpan span = SpanOfExtents(x.shape());
  // Three axes are a batch of sequences far more often than one of images, and need no layout.
  if (shape.rank() == 3 && span.last == 2) {
    const Shape rows{shape.count(0, 2), shape[2]};
    return Reshape(Broadcast(TileWithin(x, shape, {0, 2}), rows, {0, 1}), shape);
  }
  const Value operand = TileWithin(x, shape, span);
  if (operand.shape().count() == shape.count()) return operand;
  return Broadcast(operand, shape, span);
}

Values ExpandAll(Values values) {
  Shape common;
  for (const Value& value : values) common = CommonShape(common, value.shape());
  for (Value& value : values) value = Expand(value, common);
  return values;
}

Value SumTo(Value x, const Shape& shape) {
  const Shape full = x.shape();
  const Shape kept = WithLeadingOnes(shape, full.rank());
  std::vector<bool> axes(full.rank());
  for (int axis = 0; axis < full.rank(); ++axis) axes[axis] = kept[axis] != full[axis];
  return Reshape(FoldAxes(ops::Fold::kSum, x, axes), shape);
}

}  // namespace caffe::graph
