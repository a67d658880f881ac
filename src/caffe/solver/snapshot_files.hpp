// The pair of files that makes a snapshot. Every function throws FileError, naming the file.
#pragma once

#include <optional>
#include <string>

#include "caffe/proto/caffe.pb.h"

namespace caffe {

struct SnapshotPaths {
  std::string weights;
  std::string state;
};

/// PREFIX_iter_N.caffemodel and PREFIX_iter_N.solverstate, with ".h5" after them for HDF5.
SnapshotPaths SnapshotPathsOf(const SolverParameter& settings, int iteration);

/// Throws unless a snapshot could be written now.
void CheckSnapshotsWritable(const SolverParameter& settings);

/// The solver state with this `snapshot_prefix` and the highest iteration, in either format.
std::optional<std::string> FindLatestSolverState(const SolverParameter& settings);

/// The file appears whole and durably, or not at all.
void WriteSolverState(const SolverState& state, SolverParameter::SnapshotFormat format,
                      const std::string& path);

/// Reads either format. If the weights now lie beside the file, `learned_net` names them there.
SolverState ReadSolverState(const std::string& path);

}  // namespace caffe
