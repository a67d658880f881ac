#include "caffe/runtime/opencl/platforms.hpp"

#include <dlfcn.h>
#include <glog/logging.h>

#include <algorithm>
#include <cstdlib>

namespace caffe::opencl {
namespace {

constexpr const char* kNvidiaDriver = "libnvidia-opencl.so.1";

/// A function of the extension cl_khr_icd, or null.
void* IcdFunction(void* driver, const char* name) {
  const auto look_up =
      reinterpret_cast<void* (*)(const char*)>(dlsym(driver, "clGetExtensionFunctionAddress"));
  return look_up != nullptr ? look_up(name) : nullptr;
}

std::vector<cl_platform_id> PlatformsOfDriver(void* driver) {
  const auto list =
      reinterpret_cast<decltype(&clGetPlatformIDs)>(IcdFunction(driver, "clIcdGetPlatformIDsKHR"));
  cl_uint count = 0;
  if (list == nullptr || list(0, nullptr, &count) != CL_SUCCESS) return {};
  std::vector<cl_platform_id> platforms(count);
  if (list(count, platforms.data(), nullptr) != CL_SUCCESS) return {};
  return platforms;
}

/// The loader passes a call on through the table that each object starts with, so it also serves a
/// driver that it did not load. Not so with version 2 of cl_khr_icd, whose table the loader makes.
void AddUnregisteredDriver(const char* library, std::vector<cl::Platform>& platforms) {
  void* const driver = dlopen(library, RTLD_LAZY | RTLD_LOCAL);
  if (driver == nullptr) return;
  for (cl_platform_id id : PlatformsOfDriver(driver)) {
    if (std::ranges::any_of(platforms, [&](const cl::Platform& known) { return known() == id; })) {
      continue;
    }
    if (IcdFunction(driver, "clIcdSetPlatformDispatchDataKHR") == nullptr) {
      platforms.emplace_back(id);
    } else {
      LOG(WARNING) << "The driver " << library << " works only once it is registered. Write its "
                   << "name into a file such as /etc/OpenCL/vendors/nvidia.icd.";
    }
  }
}

}  // namespace

std::vector<cl::Platform> FindPlatforms() {
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);  // Fails, and leaves none, where no driver is installed.
  if (std::getenv("OCL_ICD_VENDORS") == nullptr) AddUnregisteredDriver(kNvidiaDriver, platforms);
  return platforms;
}

}  // namespace caffe::opencl
