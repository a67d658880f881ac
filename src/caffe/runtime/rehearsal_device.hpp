#pragma once

#include <memory>

#include "caffe/runtime/device.hpp"

namespace caffe {

/// A device on which ops choose and allocate as they would on the one that `info` describes, but
/// that has no limit to its memory, builds nothing and runs nothing. All that it reads is zeros.
std::unique_ptr<Device> CreateRehearsalDevice(DeviceInfo info);

}  // namespace caffe
