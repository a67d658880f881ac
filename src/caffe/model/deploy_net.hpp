// From a net for training to the net for inference.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "caffe/base/shape.hpp"
#include "caffe/net/graph.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {

using BlobShapes = std::map<std::string, Shape>;

BlobShapes ShapesOf(const NetGraph& graph);

/// Whether the layer brings samples into its net, from files or from a program.
bool IsDataSource(const LayerParameter& layer);

/// `net` in today's dialect, with only the layers that its state allows in `phase`.
NetParameter LayersInPhase(NetParameter net, Phase phase);

/// The layers of `tested` that compute its results, after Inputs with `shapes`. The results are
///  - the detections, if it has a DetectionOutput; or else
///  - what the heaviest losses of `trained` judge, as probabilities or detections where the loss
///    implies those; or else
///  - the tops of its last layer.
/// Both nets are as LayersInPhase gives them. Throws ConfigError if an input has no shape.
NetParameter DeployNetOf(const NetParameter& trained, NetParameter tested,
                         const BlobShapes& shapes);

/// Removes the layers that `blob` does not depend on.
void KeepLayersFor(const std::string& blob, NetParameter& net);
NetParameter WithoutParameters(NetParameter net);

/// Appends a layer with one top. Both are named `name`, or much like it if that is taken.
LayerParameter& AppendLayer(NetParameter& net, const std::string& name, const std::string& type,
                            const std::vector<std::string>& bottoms);
/// `stem`, or with a number after it: a name that no layer or blob of the net has.
std::string UnusedName(const NetParameter& net, const std::string& stem);

/// Appends the layers that turn the first three bottoms of a MultiBoxLoss into detections. The last
/// is the DetectionOutput.
void AppendDetector(const LayerParameter& loss, NetParameter& net);

}  // namespace caffe
