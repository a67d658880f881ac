#pragma once

#include <span>

#include "caffe/graph/op.hpp"

namespace caffe::graph {

/// A flat value of `real`s that are known when the graph is made. A device gets them once.
Value Table(Graph& graph, std::span<const double> values);

}  // namespace caffe::graph
