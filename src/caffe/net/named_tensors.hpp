// A net's parameters as tensors under PyTorch's kind of name, for safetensors files.
//
// A parameter goes by its `param { name }`, or else by LAYER.weight, LAYER.bias, LAYER.2 and so on.
// BatchNorm's three sums become two statistics, LAYER.running_mean and LAYER.running_var.
// The functions throw ConfigError if two parameters that are not shared get one name.
#pragma once

#include "caffe/io/safetensors.hpp"
#include "caffe/net/graph.hpp"

namespace caffe {

/// For a float net.
io::NamedTensors TensorsOfNet(const NetGraph& graph);

/// Weights for the layers of `graph` that `file` has values for. Throws ConfigError if it has only
/// some of a layer's tensors, more than the layer takes, or one that cannot be read.
NetParameter WeightsOfTensors(io::SafetensorsReader& file, const NetGraph& graph);

/// The name of every tensor that `graph` takes, in order.
std::vector<std::string> TensorsNeededBy(const NetGraph& graph);

}  // namespace caffe
