#pragma once

#include "caffe/graph/passes/simplify.hpp"

namespace caffe::graph {

/// Keeps values in bytes between int8 layers, each of which is lowered from reals to reals.
///
/// A conversion moves up through joins and maxima, and cancels against its opposite. What is then
/// left between two integer ops goes into the epilogue of the first: factors and offsets for each
/// channel, clamps, and a sum with other bytes. Only the factors and offsets can change a bit of
/// the result. As with Simplify, the forward nodes do not depend on the backward ones.
JointGraph FuseIntegerOps(JointGraph joint);

}  // namespace caffe::graph
