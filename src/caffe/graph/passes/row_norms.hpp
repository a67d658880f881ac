#pragma once

#include "caffe/graph/passes/simplify.hpp"

namespace caffe::graph {

/// Has the gradient of each row norm add the gradient that went around the norm, and sum its
/// result's columns, which is the gradient of the bias before it. For a simplified graph, whose
/// forward nodes stay as they are.
JointGraph FuseRowNormGradients(JointGraph joint);

}  // namespace caffe::graph
