#pragma once

#include "caffe/net/graph.hpp"

namespace caffe {

/// Adds the parameters of a layer that has been set up. One that has the name of an earlier one
/// shares its data and diff from now on; throws ConfigError if shapes or multipliers disagree.
void AddLayerParams(LayerBase& layer, ParamTable& params);

}  // namespace caffe
