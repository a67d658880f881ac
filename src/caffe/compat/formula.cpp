#include "caffe/formula.hpp"

#include <algorithm>

#include "caffe/compat/value_in_graph.hpp"

namespace caffe::formula {
namespace {

template <typename... Operands>
Value ByElement(ops::Primitive primitive, Operands... operands) {
  if ((!ValueInGraph::ArgumentOf(operands).value && ...)) {
    throw ConfigError("the formula applies a function to numbers alone. Compute those as doubles");
  }
  return ValueInGraph::From(graph::Apply(primitive, {ValueInGraph::ArgumentOf(operands)...}));
}

ops::AxisSpan CheckedSpan(const Shape& shape, int start_axis, int end_axis) {
  if (start_axis < 0 || start_axis > end_axis || end_axis > shape.rank()) {
    throw ConfigError("a tensor of shape {} has no axes [{}, {})", shape, start_axis, end_axis);
  }
  return {start_axis, end_axis};
}

Shape ShapeToHold(const std::vector<int>& extents) {
  Shape shape(extents.begin(), extents.end());
  if (std::ranges::any_of(extents, [](int extent) { return extent < 0; })) {
    throw ConfigError("the shape {} has a negative extent", shape);
  }
  return shape;
}

void RequireCount(const graph::Value& x, const Shape& shape) {
  if (x.shape().count() != shape.count()) {
    throw ConfigError("a tensor of shape {} cannot stand for one of shape {}", x.shape(), shape);
  }
}

Value Reduced(graph::Value (*reduce)(graph::Value, ops::AxisSpan), Value x, int start_axis,
              int end_axis) {
  const graph::Value terms = ValueInGraph::TensorOf(x);
  const graph::Value flat = reduce(terms, CheckedSpan(terms.shape(), start_axis, end_axis));
  return ValueInGraph::From(graph::Reshape(flat, terms.shape().Axes(start_axis, end_axis)));
}

}  // namespace

std::vector<int> Value::shape() const {
  const Shape extents = ValueInGraph::TensorOf(*this).shape();
  return {extents.begin(), extents.end()};
}

Value operator+(Value a, Value b) { return ByElement(ops::Primitive::kAdd, a, b); }
Value operator-(Value a, Value b) { return ByElement(ops::Primitive::kSubtract, a, b); }
Value operator*(Value a, Value b) { return ByElement(ops::Primitive::kMultiply, a, b); }
Value operator/(Value a, Value b) { return ByElement(ops::Primitive::kDivide, a, b); }
Value operator>(Value a, Value b) { return ByElement(ops::Primitive::kGreater, a, b); }
Value Max(Value a, Value b) { return ByElement(ops::Primitive::kMax, a, b); }
Value Min(Value a, Value b) { return ByElement(ops::Primitive::kMin, a, b); }

Value Select(Value condition, Value if_true, Value if_false) {
  return ByElement(ops::Primitive::kSelect, condition, if_true, if_false);
}

Value Pow(Value x, double power) {
  return ValueInGraph::From(graph::Pow(ValueInGraph::TensorOf(x), power));
}
Value Abs(Value x) { return ValueInGraph::From(graph::Abs(ValueInGraph::TensorOf(x))); }
Value Sqrt(Value x) { return ValueInGraph::From(graph::Sqrt(ValueInGraph::TensorOf(x))); }
Value Exp(Value x) { return ValueInGraph::From(graph::Exp(ValueInGraph::TensorOf(x))); }
Value Expm1(Value x) { return ValueInGraph::From(graph::Expm1(ValueInGraph::TensorOf(x))); }
Value Log(Value x) { return ValueInGraph::From(graph::Log(ValueInGraph::TensorOf(x))); }
Value Log1p(Value x) { return ValueInGraph::From(graph::Log1p(ValueInGraph::TensorOf(x))); }
Value Sin(Value x) { return ValueInGraph::From(graph::Sin(ValueInGraph::TensorOf(x))); }
Value Cos(Value x) { return ValueInGraph::From(graph::Cos(ValueInGraph::TensorOf(x))); }
Value Erf(Value x) { return ValueInGraph::From(graph::Erf(ValueInGraph::TensorOf(x))); }
Value Tanh(Value x) { return ValueInGraph::From(graph::Tanh(ValueInGraph::TensorOf(x))); }
Value Sigmoid(Value x) { return ValueInGraph::From(graph::Sigmoid(ValueInGraph::TensorOf(x))); }
Value WithoutGradient(Value x) {
  return ValueInGraph::From(graph::WithoutGradient(ValueInGraph::TensorOf(x)));
}

Value WithDerivative(Value y, Value x, Value derivative) {
  const graph::Value result = ValueInGraph::TensorOf(y);
  const graph::Value input = ValueInGraph::TensorOf(x);
  const graph::Argument given = ValueInGraph::ArgumentOf(derivative);
  const graph::Value slope =
      given.value ? given.value : graph::Constant(result.graph(), result.shape(), given.number);
  if (input.shape() != result.shape() || slope.shape() != result.shape()) {
    throw ConfigError("WithDerivative takes tensors of one shape, not {}, {} and {}",
                      result.shape(), input.shape(), slope.shape());
  }
  return ValueInGraph::From(graph::WithDerivative(result, input, slope));
}

Value Reshape(Value x, const std::vector<int>& shape) {
  const Shape target = ShapeToHold(shape);
  RequireCount(ValueInGraph::TensorOf(x), target);
  return ValueInGraph::From(graph::Reshape(ValueInGraph::TensorOf(x), target));
}

Value Broadcast(Value x, const std::vector<int>& shape, int start_axis, int end_axis) {
  const Shape target = ShapeToHold(shape);
  const ops::AxisSpan span = CheckedSpan(target, start_axis, end_axis);
  RequireCount(ValueInGraph::TensorOf(x), target.Axes(start_axis, end_axis));
  return ValueInGraph::From(graph::Broadcast(ValueInGraph::TensorOf(x), target, span));
}

Value Sum(Value x, int start_axis, int end_axis) {
  return Reduced(graph::Sum, x, start_axis, end_axis);
}

Value Mean(Value x, int start_axis, int end_axis) {
  return Reduced(graph::Mean, x, start_axis, end_axis);
}

}  // namespace caffe::formula
