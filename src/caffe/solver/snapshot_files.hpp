// The pair of files that makes a snapshot: PREFIX_iter_N.caffemodel and PREFIX_iter_N.solverstate,
// with ".h5" after them for HDF5. Every function throws FileError, naming the file.
#pragma once

#include <string>

#include "caffe/net/graph.hpp"
#include "caffe/proto/caffe.pb.h"

namespace caffe {

/// Throws unless a snapshot of the training net `graph` could be written now: the folder must take
/// files, and the format must hold the net and its history.
void CheckSnapshotsWritable(const SolverParameter& settings, const NetGraph& graph);

/// Writes the parameters of `graph`, and `state` with their file as its `learned_net`. Each file
/// appears whole and durably, or not at all. However the call ends, a state on disk lies beside the
/// weights that were written with it; and a write that fails leaves an older pair as it was.
/// One that succeeds keeps that pair aside, as io::CommitKeepingReplaced does, and is the latest.
void WriteSnapshot(const SolverParameter& settings, const NetGraph& graph, SolverState state);

/// Reads either format. If the weights now lie beside the file, `learned_net` names them there.
SolverState ReadSolverState(const std::string& path);

}  // namespace caffe
