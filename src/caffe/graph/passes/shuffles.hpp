#pragma once

#include "caffe/graph/passes/simplify.hpp"

namespace caffe::graph {

/// Makes one copy of a Concat, a shuffle of its channels and a Slice of those, and likewise of
/// their gradients. The shuffle may be spelled as exporters do: a Permute between two Reshapes.
JointGraph FuseShuffles(JointGraph joint);

}  // namespace caffe::graph
