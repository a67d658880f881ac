// Which of the solver states under a prefix a restart goes on from. Those that a more recent run
// has left behind, though their iterations are higher, are listed in PREFIX_superseded.txt.
#pragma once

#include <optional>
#include <string>

#include "caffe/proto/caffe.pb.h"

namespace caffe {

/// The highest state of the most recent run with this `snapshot_prefix`, in either format. If that
/// iteration has both, the one in the `snapshot_format`.
std::optional<std::string> FindLatestSolverState(const SolverParameter& settings);

/// Makes the state at `path`, which is that of `iteration`, the latest. Throws FileError.
void MakeLatestSolverState(const SolverParameter& settings, const std::string& path, int iteration);

}  // namespace caffe
