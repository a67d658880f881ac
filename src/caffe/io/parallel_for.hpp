#pragma once

#include <functional>

#include "caffe/base/shape.hpp"

namespace caffe::io {

/// Calls `work` for each index below `count`, on as many threads as the time of the first call
/// makes worthwhile, up to OpenMP's limit. Unlike OpenMP's, they never spin, so they take no time
/// from a net that is running. If calls throw, the exception of the lowest index comes out.
void ParallelFor(Index count, const std::function<void(Index)>& work);

}  // namespace caffe::io
