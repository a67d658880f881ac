// What `caffe summary` counts for a layer. These are the figures of the layer as it is written, by
// which papers compare nets. They do not come from the plan, where layers are fused or folded away,
// and where those that run themselves state no work before they run.
#pragma once

#include "caffe/net/graph.hpp"

namespace caffe::tools {

struct LayerLoad {
  Index parameters = 0;
  double flops = 0;
  /// Of the tops that are not another blob under a new name.
  Index output_bytes = 0;
};

LayerLoad LoadOf(const NetGraph& graph, const Node& node);

}  // namespace caffe::tools
