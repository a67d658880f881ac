#pragma once

#include <vector>

#include "caffe/graph/passes/simplify.hpp"
#include "caffe/graph/schedule.hpp"

namespace caffe::graph {

/// For each forward node, how the backward pass gets its value. It is given the results of ops, and
/// works out again what follows from them by element. `plain` is the forward pass that saves
/// nothing. If that must be `undisturbed`, only tensors that it stores anyway are saved, and the
/// backward pass repeats the ops that lead from them.
std::vector<Supply> ChooseSavedValues(const JointGraph& joint, const Schedule& plain,
                                      bool undisturbed);

}  // namespace caffe::graph
