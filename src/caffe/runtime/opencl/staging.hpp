#pragma once

#include <functional>
#include <memory>

#include "caffe/runtime/device.hpp"
#include "caffe/runtime/opencl/api.hpp"

namespace caffe::opencl {

/// `buffer` is where uploads land, by way of `upload_queue`. `mark` returns an event that completes
/// with the kernels enqueued so far.
std::unique_ptr<Staging> CreateStaging(const cl::CommandQueue& upload_queue,
                                       std::shared_ptr<Memory> buffer, Index bytes,
                                       std::function<cl::Event()> mark);

}  // namespace caffe::opencl
