// Moves parameters between a net and files or other nets. Layers are matched by name.
#pragma once

#include <string>

#include "caffe/net/graph.hpp"

namespace caffe {

/// Takes the parameters of the layers that `weights` has too, and warns of the others.
/// Throws ConfigError if a shape differs or no parameter loads, before it changes anything.
void LoadWeights(const NetParameter& weights, const NetGraph& graph);
/// The same, from a .caffemodel or an HDF5 file.
void LoadWeightsFile(const std::string& path, const NetGraph& graph);

/// Makes `graph` use the parameter data, but not the diffs, of the layers that `owner` has too.
void ShareWeights(const NetGraph& owner, const NetGraph& graph);

/// The net's name and every layer's settings and parameters.
NetParameter SaveWeights(const NetGraph& graph, bool with_diff);
/// A parameter that several layers share is written for the first only.
void SaveWeightsHdf5(const NetGraph& graph, bool with_diff, const std::string& path);

}  // namespace caffe
