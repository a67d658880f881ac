// Data layers that belong together: a picture's and its target's, or training's and validation's.
#pragma once

#include <span>

#include "caffe/layer.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {

/// Gives the Data and ImageData layers of a net that have one batch size the same random choices,
/// so that they shuffle, crop and mirror alike. Layers with equal settings, which can only be meant
/// to differ, and `independent` ones are left alone. Throws ConfigError for two with equally many
/// samples whose settings would still part them. The layers have been set up.
void KeepPairedLayersInStep(std::span<LayerBase* const> layers);

/// For the ImageData layers of all phases: a folder that lacks some of another's classes takes that
/// one's labels. Throws ConfigError for two that share only some of their classes.
void ShareClassNames(NetParameter& definition);

}  // namespace caffe
