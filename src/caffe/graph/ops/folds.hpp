// Sums, products, extremes and rankings along axes.
#pragma once

#include <vector>

#include "caffe/graph/op.hpp"
#include "caffe/ops/reduce/fold.hpp"

namespace caffe::graph {

/// Over the axes whose flags are set, which stay with an extent of 1. Equal extremes share their
/// gradient.
Value FoldAxes(ops::Fold fold, Value x, const std::vector<bool>& axes);

Value SumRunning(Value x, int axis, bool is_exclusive, bool is_reversed);

/// Of the `count` largest elements along the axis, the largest first.
Value PositionsOfLargest(Value x, int axis, Index count, bool prefers_first);

}  // namespace caffe::graph
