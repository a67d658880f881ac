#pragma once

#include "caffe/proto/caffe.pb.h"

namespace caffe {

/// Marks as `frozen` the layers of the training net that the solver's `freeze` names, and has those
/// that keep running statistics use them. Throws ConfigError for a pattern that names no layer.
void FreezeLayers(const SolverParameter& settings, NetParameter& net);

}  // namespace caffe
