// A graph as a list of steps, each of which runs one op.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "caffe/graph/op.hpp"
#include "caffe/graph/passes/usage.hpp"

namespace caffe::graph {

struct Step {
  std::shared_ptr<const Op> op;
  std::vector<Id> inputs;
  /// -1 for one that is not needed.
  std::vector<Id> results;
  /// Those whose work it does. The first gives it its name.
  std::vector<int> layers;
  /// It depends only on parameters that seldom change, and runs only when they have.
  bool is_hoisted = false;
};

struct Schedule {
  /// With the nodes that scheduling added and changed.
  Graph graph;
  std::vector<Step> steps;
  /// For each condition that is saved as a mask, the node of the mask.
  std::map<Id, Id> masks;
};

}  // namespace caffe::graph
