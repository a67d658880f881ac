// Arithmetic on one element, as data. The host interprets it and a device compiles it.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "caffe/base/shape.hpp"

namespace caffe::ops {

/// What formulas are made of. A comparison gives 1 or 0. primitives.clh has the device's versions.
enum class Primitive {
  kAdd,
  kSubtract,
  kMultiply,
  kDivide,
  kMultiplyAdd,  ///< a * b + c
  kMax,          ///< NaN if either is.
  kMin,          ///< NaN if either is.
  kPower,
  kRemainder,  ///< Has the sign of a, as C's fmod.
  kGreater,
  kEqual,
  kSelect,  ///< a != 0 ? b : c
  kAbs,
  kSqrt,
  kExp,
  kExpm1,
  kLog,
  kLog1p,
  kTanh,
  kErf,
  kSin,
  kCos,
  kAtan,
  kFloor,
  kRound,  ///< Ties go to even.
};

/// In capitals, as it ends the name of a macro in primitives.clh.
std::string_view NameOf(Primitive primitive);
int ArityOf(Primitive primitive);

/// One primitive over `count` elements. Arguments that it does not take are null. The result may be
/// one of the arguments.
template <typename T>
struct PrimitiveCall {
  Primitive primitive;
  Index count;
  std::array<const T*, 3> arguments;
  T* result;
};

/// The reference, for float and double.
template <typename T>
void Evaluate(const PrimitiveCall<T>& call);

/// A list of terms, each an input, a constant, or a primitive of earlier terms.
struct Formula {
  enum class Kind { kInput, kConstant, kPrimitive };

  struct Term {
    Kind kind;
    int input = -1;
    double constant = 0;
    Primitive primitive = Primitive::kAdd;
    /// Earlier terms, then -1.
    std::array<int, 3> arguments = {-1, -1, -1};
  };

  /// Each appends a term and returns its position.
  int Input(int index) { return Append({.kind = Kind::kInput, .input = index}); }
  int Constant(double value) { return Append({.kind = Kind::kConstant, .constant = value}); }
  int Apply(Primitive primitive, int a, int b = -1, int c = -1) {
    return Append({.kind = Kind::kPrimitive, .primitive = primitive, .arguments = {a, b, c}});
  }
  int Append(const Term& term) {
    terms.push_back(term);
    return size() - 1;
  }

  int size() const { return static_cast<int>(terms.size()); }

  std::vector<Term> terms;
};

/// Defines `void NAME(const TYPE* x, const real* k, TYPE* y)` in OpenCL C, which sets y to the
/// terms `results`. x[i] stands for the term `arguments[i]`, which is not computed. Constants other
/// than 0 and 1 are appended to `constants`, and read from k, so that like formulas share a
/// program.
std::string FormulaSource(const Formula& formula, std::string_view name, std::string_view type,
                          const std::vector<int>& arguments, const std::vector<int>& results,
                          std::vector<double>& constants);

}  // namespace caffe::ops
