// Whole numbers that arrive as reals: class labels and table indices. ops/loss/labels.clh is the
// device's half.
#pragma once

#include <optional>

#include "caffe/core/context.hpp"

namespace caffe::ops {

/// A fraction is dropped. Any label but the ignored one must then lie in [0, classes).
struct Labels {
  /// What `ClassOf` and the kernels' `class_of` give for a label that names no class.
  static constexpr Index kNone = -1;

  Tensor values;
  Index classes = 0;
  std::optional<int> ignored;

  bool Ignores(double label) const;
  Index ClassOf(double label) const;
  /// The same, but raises `fault` for a label that is out of range.
  Index CheckedClassOf(double label, const Fault& fault) const;

  /// The fault for a label that is out of range.
  Fault OutOfRange(const Context& ctx) const;

  /// Kernels receive `values` as an `In`, then a `label_rule_t`.
  void Bind(Arguments& arguments) const;
};

}  // namespace caffe::ops
