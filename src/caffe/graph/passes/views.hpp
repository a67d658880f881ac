#pragma once

#include "caffe/graph/passes/simplify.hpp"

namespace caffe::graph {

/// Undoes the copies that exporters put around attention and channels-last layers. Chains of
/// permutations, slices and their gradients become one view each, or none; attention reads and
/// writes through views; and a permutation moves past the products and sums that do not care for
/// it. As with Simplify, which is to follow, the forward nodes do not depend on the backward ones.
JointGraph ComposeViews(const JointGraph& source);

}  // namespace caffe::graph
