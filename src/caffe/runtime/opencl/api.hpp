// Khronos' C++ bindings, without exceptions of their own. Heavy: for this folder only.
#pragma once

#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#include <string>
#include <string_view>
#include <vector>

#include "caffe/runtime/memory.hpp"

namespace caffe::opencl {

inline cl_mem HandleOf(const Memory& memory) { return static_cast<cl_mem>(memory.handle()); }

/// "CL_OUT_OF_RESOURCES (-5)".
std::string DescribeStatus(cl_int status);

/// Throws DeviceError, saying that `action` failed and why, unless `status` is success.
void Check(cl_int status, std::string_view action);

/// Whether this is a child process, in which the drivers that the parent loaded would hang.
bool IsForked();
/// Throws DeviceError if so.
void RefuseAfterFork();

/// The available devices of all platforms, GPUs first.
const std::vector<cl::Device>& NumberedDevices();

}  // namespace caffe::opencl
