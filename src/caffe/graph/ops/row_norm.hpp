#pragma once

#include "caffe/graph/op.hpp"

namespace caffe::graph {

/// ops::NormalizeRows of a matrix. `affine` has nothing, the factors, or those and the offsets.
Value NormalizeRows(Value x, const Values& affine, double epsilon, bool centres);

bool IsRowNormGradient(const Node& node);
/// Has such a call, which has none yet, add `residual` to its first result.
void AddRowNormResidual(Node& node, Id residual);
/// Which of its results is the Kind::kPartialSums of the first one's columns.
inline constexpr int kColumnSumsOfRowNormGradient = 3;

}  // namespace caffe::graph
