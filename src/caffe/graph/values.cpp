#include "caffe/graph/values.hpp"

#include <algorithm>
#include <utility>

#include "caffe/base/error.hpp"

namespace caffe::graph {
namespace {

/// A span without extent means the same wherever it lies.
AxisSpan Canonical(AxisSpan span) { return span.empty() ? AxisSpan() : span; }

Value Reduce(Kind kind, Value x, AxisSpan span, std::vector<Id> inputs) {
  return x.graph().Add({.kind = kind,
                        .shape = {x.shape().count(span.first, span.last)},
                        .inputs = std::move(inputs),
                        .span = Canonical(span)});
}

}  // namespace

Value Apply(Primitive primitive, std::initializer_list<Argument> arguments) {
  const Value model = std::ranges::find_if(arguments, [](const Argument& argument) {
                        return static_cast<bool>(argument.value);
                      })->value;
  Graph& graph = model.graph();
  Node node{.kind = Kind::kPrimitive, .shape = model.shape(), .primitive = primitive};
  for (const auto& [value, number] : arguments) {
    if (value && graph[value.id()].shape != node.shape) {
      throw ConfigError("values of shapes {} and {} cannot be combined by element", node.shape,
                        value.shape());
    }
    node.inputs.push_back((value ? value : Constant(graph, node.shape, number)).id());
  }
  return graph.Add(std::move(node));
}

Value Constant(Graph& graph, const Shape& shape, double number) {
  return graph.Add({.kind = Kind::kConstant, .shape = shape, .constant = number});
}

Value WithDerivative(Value y, Value x, Value derivative) {
  return y.graph().Add(
      {.kind = Kind::kDerivative, .shape = y.shape(), .inputs = {y.id(), x.id(), derivative.id()}});
}

Value WithoutGradient(Value x) {
  return x.graph().Add({.kind = Kind::kDerivative, .shape = x.shape(), .inputs = {x.id()}});
}

Value Sigmoid(Value x) {
  const Value y = 1 / (1 + Exp(-x));
  return WithDerivative(y, x, y * (1 - y));
}

Value Relu(Value x, double negative_slope) {
  const Value y = negative_slope == 0 ? Max(x, 0) : Select(x > 0, x, x * negative_slope);
  return WithDerivative(y, x, Select((negative_slope < 0 ? x : y) > 0, 1, negative_slope));
}

Value Reshape(Value x, const Shape& shape) {
  if (x.graph()[x.id()].shape == shape) return x;
  return x.graph().Add({.kind = Kind::kReshape, .shape = shape, .inputs = {x.id()}});
}

Value Broadcast(Value operand, const Shape& shape, AxisSpan span) {
  if (operand.shape() == shape) return operand;
  const Value flat = Reshape(operand, {shape.count(span.first, span.last)});
  return flat.graph().Add(
      {.kind = Kind::kBroadcast, .shape = shape, .inputs = {flat.id()}, .span = Canonical(span)});
}

Value Sum(Value x, AxisSpan span) { return Reduce(Kind::kSum, x, span, {x.id()}); }
Value Mean(Value x, AxisSpan span) { return Reduce(Kind::kMean, x, span, {x.id()}); }

Value Variance(Value x, Value mean, AxisSpan span) {
  return Reduce(Kind::kVariance, x, span, {x.id(), mean.id()});
}

void Accumulate(Array& array, double keep, Value x) {
  x.graph().Add({.kind = Kind::kAccumulate,
                 .shape = array.shape(),
                 .inputs = {x.id()},
                 .constant = keep,
                 .array = &array});
}

}  // namespace caffe::graph
