// Derives a backward pass from the nodes of a forward pass.
#pragma once

#include <map>

#include "caffe/graph/graph.hpp"

namespace caffe::graph {

/// For some nodes, terms that add up to the gradient of each.
using GradientTerms = std::map<Id, Values>;

/// Adds the nodes that take the gradients `seeds` back through nodes [first, last) to `wanted`, all
/// of which are among those. A wanted node that they do not reach gets no terms.
GradientTerms Differentiate(Graph& graph, Id first, Id last, GradientTerms seeds,
                            const std::vector<Id>& wanted);

/// No Value for no terms. Adds them in the order of their nodes, so that each can join the sum of
/// the earlier ones as it is computed.
Value SumOfTerms(Values terms);

}  // namespace caffe::graph
