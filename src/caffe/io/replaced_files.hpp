// Gives a new result the name of an earlier one, without losing the earlier one.
#pragma once

#include <vector>

#include "caffe/base/atomic_file.hpp"

namespace caffe::io {

/// Commits files that belong together, in order. Those that had their names are first moved, in the
/// opposite order, into the folder `replaced_N` beside them, with the lowest N that has none of the
/// names. Empty files are not kept, nor a group that equals the new one. Throws FileError.
/// Returns false for such a group: the files are then the earlier writer's too.
bool CommitKeepingReplaced(const std::vector<PendingPath*>& files);

}  // namespace caffe::io
