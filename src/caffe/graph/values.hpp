// The arithmetic that layers are written in. Each function adds nodes to its arguments' graph, and
// whatever is built from them can be differentiated and fused.
#pragma once

#include "caffe/graph/graph.hpp"

namespace caffe::graph {

/// An argument of a function by element: a value, or a number that stands for every element. At
/// least one argument of a call is a value, and all that are have one shape.
struct Argument {
  Argument(Value value) : value(value) {}      // NOLINT(google-explicit-constructor)
  Argument(double number) : number(number) {}  // NOLINT(google-explicit-constructor)
  Value value;
  double number = 0;
};

Value Apply(Primitive primitive, std::initializer_list<Argument> arguments);
Value Constant(Graph& graph, const Shape& shape, double number);

inline Value operator+(Argument a, Argument b) { return Apply(Primitive::kAdd, {a, b}); }
inline Value operator-(Argument a, Argument b) { return Apply(Primitive::kSubtract, {a, b}); }
inline Value operator*(Argument a, Argument b) { return Apply(Primitive::kMultiply, {a, b}); }
inline Value operator/(Argument a, Argument b) { return Apply(Primitive::kDivide, {a, b}); }
inline Value operator-(Value a) { return a * -1; }
/// Conditions are 1 or 0, and have no gradient. Their product is their conjunction.
inline Value operator>(Argument a, Argument b) { return Apply(Primitive::kGreater, {a, b}); }
inline Value operator<(Argument a, Argument b) { return b > a; }
inline Value Equal(Argument a, Argument b) { return Apply(Primitive::kEqual, {a, b}); }
inline Value Select(Value condition, Argument a, Argument b) {
  return Apply(Primitive::kSelect, {condition, a, b});
}

/// Of equal arguments, the first gets the gradient.
inline Value Max(Argument a, Argument b) { return Apply(Primitive::kMax, {a, b}); }
inline Value Min(Argument a, Argument b) { return Apply(Primitive::kMin, {a, b}); }
inline Value Pow(Argument x, Argument power) { return Apply(Primitive::kPower, {x, power}); }
/// Has the sign of `a`.
inline Value Remainder(Argument a, Argument b) { return Apply(Primitive::kRemainder, {a, b}); }
/// The gradient at 0 is 0.
inline Value Abs(Value x) { return Apply(Primitive::kAbs, {x}); }
inline Value Sqrt(Value x) { return Apply(Primitive::kSqrt, {x}); }
inline Value Exp(Value x) { return Apply(Primitive::kExp, {x}); }
inline Value Expm1(Value x) { return Apply(Primitive::kExpm1, {x}); }
inline Value Log(Value x) { return Apply(Primitive::kLog, {x}); }
inline Value Log1p(Value x) { return Apply(Primitive::kLog1p, {x}); }
inline Value Tanh(Value x) { return Apply(Primitive::kTanh, {x}); }
inline Value Erf(Value x) { return Apply(Primitive::kErf, {x}); }
inline Value Sin(Value x) { return Apply(Primitive::kSin, {x}); }
inline Value Cos(Value x) { return Apply(Primitive::kCos, {x}); }
inline Value Atan(Value x) { return Apply(Primitive::kAtan, {x}); }
/// These four have no gradient. Round takes ties to even.
inline Value Floor(Value x) { return Apply(Primitive::kFloor, {x}); }
inline Value Ceil(Value x) { return -Floor(-x); }
inline Value Round(Value x) { return Apply(Primitive::kRound, {x}); }
inline Value Truncate(Value x) { return Select(x < 0, Ceil(x), Floor(x)); }

/// `y`, a function of `x` alone, with a derivative of its own instead of the derived one: one that
/// is exact where that would overflow, or that needs only y, which the next layer keeps anyway.
Value WithDerivative(Value y, Value x, Value derivative);

/// `x`, as a constant for the backward pass.
Value WithoutGradient(Value x);

Value Sigmoid(Value x);
/// x > 0 ? x : negative_slope * x.
Value Relu(Value x, double negative_slope = 0);

/// The same elements in row-major order.
Value Reshape(Value x, const Shape& shape);
/// `operand` has a value for each entry of the axes `span` of `shape`, or for an empty span, one.
Value Broadcast(Value operand, const Shape& shape, AxisSpan span);

/// Flat, with a value for each entry of the axes `span`.
Value Sum(Value x, AxisSpan span);
Value Mean(Value x, AxisSpan span);
/// About `mean`, which Mean gave for the same arguments, and divided by the count.
Value Variance(Value x, Value mean, AxisSpan span);

/// array = keep * array + x, at some time during the pass. Nothing in the graph may load `array`.
void Accumulate(Array& array, double keep, Value x);

}  // namespace caffe::graph
