#pragma once

#include <string>

#include "caffe/runtime/device.hpp"

namespace caffe::tools {

/// What `caffe device_query` prints of one device.
std::string DescribeDevice(const DeviceInfo& device);

}  // namespace caffe::tools
