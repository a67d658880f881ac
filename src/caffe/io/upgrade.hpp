// Brings the older dialects of prototxt to today's. Each function returns whether it changed
// anything, and throws ConfigError for a file that mixes dialects.
#pragma once

#include "caffe/proto/caffe.pb.h"

namespace caffe::io {

/// V0 and V1 `layers` become `layer`s, such a data layer's own scale, mean, crop and mirror become
/// its `transform_param`, `input` fields become an Input layer, forks' spellings are translated,
/// and BatchNorm's statistics stop learning.
bool UpgradeNet(NetParameter& net);

/// `solver_type: ADAM` becomes `type: "Adam"`. Nets given inline are left to UpgradeNet.
bool UpgradeSolver(SolverParameter& solver);

}  // namespace caffe::io
