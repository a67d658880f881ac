// The flags that say where and how a command computes.
#pragma once

#include <gflags/gflags.h>

#include <optional>
#include <vector>

DECLARE_string(gpu);
DECLARE_string(precision);

namespace caffe::tools {

/// The devices that -gpu names; for "all", the GPUs, or every device if none is a GPU.
std::vector<int> NamedDevices();

/// Makes this thread run nets on `device`, or on the CPU without one, and logs which. Applies
/// -precision, -engine and -threads.
void UseDevice(std::optional<int> device);
/// The same for the device that -gpu names, or else `fallback`. Throws Error if it names several.
void ChooseDevice(std::optional<int> fallback = std::nullopt);

}  // namespace caffe::tools
