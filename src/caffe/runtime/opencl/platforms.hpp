// Which OpenCL drivers this process can use.
#pragma once

#include <vector>

#include "caffe/runtime/opencl/api.hpp"

namespace caffe::opencl {

/// Loads the registered drivers. Unless OCL_ICD_VENDORS chooses among drivers, it loads NVIDIA's
/// too, whose library a container is often given without the file that registers it.
std::vector<cl::Platform> FindPlatforms();

}  // namespace caffe::opencl
