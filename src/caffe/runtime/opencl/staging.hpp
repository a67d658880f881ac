#pragma once

#include <functional>
#include <memory>

#include "caffe/runtime/device.hpp"
#include "caffe/runtime/opencl/api.hpp"

namespace caffe::opencl {

/// What a Staging needs of its device.
struct StagingServices {
  cl::CommandQueue upload_queue;
  cl::CommandQueue download_queue;
  /// Returns an event that completes with the kernels enqueued so far.
  std::function<cl::Event()> mark;
  /// As opencl::Check, with what the device knows of the possible causes.
  std::function<void(cl_int status, std::string_view action)> check;
};

/// `buffer` is the device's side.
std::unique_ptr<Staging> CreateStaging(StagingServices services, std::shared_ptr<Memory> buffer,
                                       Index bytes);

/// For a device that shares the host's memory: both sides are one buffer, and nothing is copied.
/// `host()` waits for the kernels before the last `Recycle`, and holds until the next `Upload`.
std::unique_ptr<Staging> CreateSharedStaging(StagingServices services, Device& device, Index bytes);

}  // namespace caffe::opencl
