// Moves parameters between a net and files or other nets. Layers are matched by name.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "caffe/net/graph.hpp"
#include "caffe/net/unfilled_layers.hpp"

namespace caffe {

/// Takes the parameters of the layers that `weights` has too, and warns of the others.
/// Throws ConfigError if a shape differs or no parameter loads, before it changes anything.
void LoadWeights(const NetParameter& weights, const NetGraph& graph);
/// The same, from each file in turn: a .caffemodel, an HDF5 file or a file named *.safetensors.
/// What they leave unfilled is judged after the last.
void LoadWeightsFiles(const std::vector<std::string>& paths, const NetGraph& graph,
                      Unfilled response);

/// Loads a file into several nets, and marks in each what it filled. Throws ConfigError if a shape
/// differs, or if it fills nothing in any of them.
void LoadWeightsFile(const std::string& path, std::span<FilledParams> nets);

/// Marks what ShareWeights would give `net` from `owner`.
void MarkSharedWeights(const NetGraph& owner, FilledParams& net);
/// Makes `graph` use the parameter data, but not the diffs, of the layers that `owner` has too.
void ShareWeights(const NetGraph& owner, const NetGraph& graph);

/// The net's name and description, and every layer's settings and parameters.
NetParameter SaveWeights(const NetGraph& graph, bool with_diff);
/// A float net's parameters as a .caffemodel, unless the file is named *.safetensors.
void SaveWeightsFile(const NetGraph& graph, const std::string& path);
/// Empties the blobs of `weights`, from SaveWeights, that an earlier layer has too.
void OmitSharedParams(const NetGraph& graph, NetParameter& weights);
/// A parameter that several layers share is written for the first only.
void SaveWeightsHdf5(const NetGraph& graph, bool with_diff, const std::string& path);

}  // namespace caffe
