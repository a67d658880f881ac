// Lengths that a solver's settings give in epochs. An epoch is the least number of iterations in
// which all ranks together read every training sample.
#pragma once

#include "caffe/net/graph.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {

/// `settings` with every length in iterations. Throws ConfigError for one that is given both ways,
/// or that is out of range.
SolverParameter WithLengthsInIterations(SolverParameter settings, Index iterations_per_epoch);

/// Of the training net `graph` on each of `ranks`; 1 if no length is in epochs.
/// Throws ConfigError if neither the settings nor the net tell how many samples there are.
Index IterationsPerEpoch(const SolverParameter& settings, const NetGraph& graph, int ranks);

/// What one pass reads: the batch of the first data layer, or else the first axis of the first
/// blob.
Index BatchSizeOf(const NetGraph& graph);

}  // namespace caffe
