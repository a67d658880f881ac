// What runtime/opencl offers to the rest of this floor. A CPU_ONLY build does not define it.
#pragma once

#include <memory>
#include <vector>

#include "caffe/runtime/device.hpp"

namespace caffe::opencl {

std::vector<DeviceInfo> DescribeDevices();
std::unique_ptr<Device> CreateDevice(const DeviceInfo& info);

}  // namespace caffe::opencl
