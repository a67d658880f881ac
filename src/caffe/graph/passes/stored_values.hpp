#pragma once

#include <vector>

#include "caffe/graph/passes/expression.hpp"
#include "caffe/graph/passes/usage.hpp"

namespace caffe::graph {

/// How the maps of a program get at a value that the forward pass has given it, if it has.
Expression::Source SourceOfGiven(const Goal& goal, Id id);

/// For each node, whether it is stored. Every other live node is inlined by the maps that read it,
/// and all the expressions that this leaves are feasible.
std::vector<bool> ChooseStoredValues(const Graph& graph, const std::vector<Id>& order,
                                     const Goal& goal, const Usage& usage,
                                     const std::vector<bool>& is_steady);

}  // namespace caffe::graph
