#pragma once

#include <map>
#include <vector>

#include "caffe/graph/passes/usage.hpp"

namespace caffe::graph {

struct FusedProducts {
  /// The nodes, new ones too, with each after its inputs.
  std::vector<Id> order;
  /// For each product that took nodes in, the layers that those came from.
  std::map<Id, std::vector<int>> layers;
};

/// Moves into each product what follows it: factors and offsets for each channel, a sum with
/// another tensor, and any function of the result; or else the measuring of its moments. The last
/// of those nodes becomes the product. `order` is that of the nodes so far.
FusedProducts FuseEpilogues(Graph& graph, const std::vector<Id>& order, const Goal& goal);

}  // namespace caffe::graph
