#pragma once

#include "caffe/net/graph.hpp"

namespace caffe {

/// Decides which layers run backward, and which of their bottoms and parameters get a gradient:
/// those on a path from a parameter that learns to a loss, or all with `force_backward`.
/// `definition` has the graph's layers, in order.
void AnalyzeBackward(const NetParameter& definition, NetGraph& graph);

}  // namespace caffe
