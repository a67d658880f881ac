#pragma once

#include "caffe/graph/op.hpp"

namespace caffe::graph {

/// ops::NormalizeRows of a matrix. `affine` has nothing, the factors, or those and the offsets.
Value NormalizeRows(Value x, const Values& affine, double epsilon, bool centres);

}  // namespace caffe::graph
