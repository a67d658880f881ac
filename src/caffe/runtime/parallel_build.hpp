#pragma once

#include <span>

#include "caffe/base/progress_bar.hpp"
#include "caffe/runtime/device.hpp"

namespace caffe {

struct KernelRequest {
  const KernelName* kernel;
  const Specialization* specialization;
};

/// Builds the kernels that the device lacks, on as many threads as there are cores, and returns how
/// many those were. A kernel that fails says so when it is used. `bar` is taken up to one half.
Index BuildInParallel(Device& device, std::span<const KernelRequest> requests, ProgressBar& bar);

}  // namespace caffe
