#pragma once

#include "caffe/graph/graph.hpp"

namespace caffe::graph {

/// A forward pass, and from `first_backward` on a backward pass.
struct JointGraph {
  Graph graph;
  Id first_backward = 0;
};

/// Computes equal nodes once, folds constants, and moves factors that go by channel out of products
/// and sums. That is what turns the derived gradient of a normalisation into two sums and one pass.
/// The forward nodes come out the same whatever backward nodes follow them.
JointGraph Simplify(const JointGraph& source);

}  // namespace caffe::graph
