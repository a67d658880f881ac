// A desktop resets a GPU that spends some seconds on one launch; Windows allows two. So a large
// convolution on a slow GPU runs as several, each on a part of the batch.
#pragma once

#include <functional>

#include "caffe/ops/conv/algorithm.hpp"

namespace caffe::ops {

/// The most samples of `problem` that one launch on `device` should take, which is at least one.
Index SamplesOfAShortLaunch(const DeviceInfo& device, const ConvProblem& problem);

/// Completes `call` by handing `run` parts of at most `samples` each. They leave out the moments.
void RunByPartsOfBatch(Context& ctx, const ConvCall& call, Index samples,
                       const std::function<void(const ConvCall& part)>& run);

}  // namespace caffe::ops
