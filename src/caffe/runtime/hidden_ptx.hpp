// NVIDIA's OpenCL compiler targets plain sm_90 and rejects Hopper's own instructions. Kernels hide
// them behind the PTX comment "//sm_90a ", and the runtime uncovers them in the program's binary,
// which is PTX text.
#pragma once

#include <string>
#include <string_view>

#include "caffe/runtime/kernel.hpp"

namespace caffe {

/// The macro that a specialisation defines if its program hides anything.
constexpr std::string_view kHidesPtx = "HIDES_PTX";

bool HidesPtx(const Specialization& specialization);

/// Uncovers the hidden lines, moves those that are directives to the head of their kernel, and
/// retargets to sm_90a. Throws DeviceError if `binary` is not PTX for sm_90 or hides nothing: a
/// driver that strips comments leaves a program that runs, and multiplies nothing.
std::string UncoverPtx(std::string binary);

}  // namespace caffe
