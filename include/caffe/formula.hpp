// The arithmetic that a FormulaLayer is written in. Nothing is computed here: each function adds to
// a graph, which the library differentiates, fuses with the neighbouring layers, and runs on the
// CPU or on a device. Shapes that do not agree throw Error.
#pragma once

#include <vector>

namespace caffe {

namespace graph {
class Graph;
}

namespace formula {

/// A tensor, or a number that stands for every element of one. It is valid only during the call of
/// FormulaLayer::Formula that it comes from.
class Value {
 public:
  Value(double number) : number_(number) {}  // NOLINT(google-explicit-constructor)

  std::vector<int> shape() const;

 private:
  friend struct ValueInGraph;
  Value(graph::Graph* graph, int id) : graph_(graph), id_(id) {}

  graph::Graph* graph_ = nullptr;
  int id_ = 0;
  double number_ = 0;
};

// By element. At least one argument is a tensor, and all that are have one shape.

Value operator+(Value a, Value b);
Value operator-(Value a, Value b);
Value operator*(Value a, Value b);
Value operator/(Value a, Value b);
inline Value operator-(Value x) { return x * -1; }
/// Conditions are 1 or 0, and have no gradient.
Value operator>(Value a, Value b);
inline Value operator<(Value a, Value b) { return b > a; }
/// Both are computed, and the one not taken must be finite too, or the gradient is NaN.
Value Select(Value condition, Value if_true, Value if_false);
/// Of equal arguments, the first gets the gradient.
Value Max(Value a, Value b);
Value Min(Value a, Value b);
Value Pow(Value x, double power);
Value Abs(Value x);
Value Sqrt(Value x);
Value Exp(Value x);
Value Expm1(Value x);
Value Log(Value x);
Value Log1p(Value x);
Value Sin(Value x);
Value Cos(Value x);
Value Erf(Value x);
Value Tanh(Value x);
Value Sigmoid(Value x);

/// `y`, a function of `x` alone, with this derivative instead of the derived one.
Value WithDerivative(Value y, Value x, Value derivative);
/// `x`, as a constant for the backward pass.
Value WithoutGradient(Value x);

/// The same elements in row-major order.
Value Reshape(Value x, const std::vector<int>& shape);

// These go by the entries of the axes [start_axis, end_axis): (1, 2) is by channel, (0, 1) by
// sample, and (0, 0) makes one entry of the whole.

/// `x` has a value for each entry, which is repeated along the other axes of `shape`.
Value Broadcast(Value x, const std::vector<int>& shape, int start_axis, int end_axis);
/// Over the other axes. The result has the axes [start_axis, end_axis).
Value Sum(Value x, int start_axis, int end_axis);
Value Mean(Value x, int start_axis, int end_axis);

}  // namespace formula
}  // namespace caffe
