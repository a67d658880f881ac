#pragma once

#include "caffe/base/error.hpp"
#include "caffe/formula.hpp"
#include "caffe/graph/values.hpp"

namespace caffe::formula {

/// Passes between the public Value and the graph's.
struct ValueInGraph {
  static Value From(graph::Value value) { return {&value.graph(), value.id()}; }

  static graph::Argument ArgumentOf(Value value) {
    if (value.graph_ == nullptr) return value.number_;
    return graph::Value(*value.graph_, value.id_);
  }

  static graph::Value TensorOf(Value value) {
    if (value.graph_ == nullptr) {
      throw ConfigError("the formula has the number {} where it needs a tensor", value.number_);
    }
    return {*value.graph_, value.id_};
  }
};

}  // namespace caffe::formula
