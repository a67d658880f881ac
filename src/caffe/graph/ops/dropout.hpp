#pragma once

#include "caffe/graph/op.hpp"
#include "caffe/ops/elementwise/dropout.hpp"

namespace caffe::graph {

/// `mask` outlives the graph, and its key may change between passes.
Value Dropout(const ops::DropoutMask& mask, Value x);

}  // namespace caffe::graph
