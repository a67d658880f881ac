#pragma once

#include "caffe/graph/op.hpp"

namespace caffe::graph {

/// The products of the matrices in the last two axes. The axes before them broadcast. Throws
/// ConfigError if the shapes do not fit.
Value MatMul(Value a, Value b, bool transposes_a = false, bool transposes_b = false);

}  // namespace caffe::graph
