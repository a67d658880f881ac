#include "caffe/runtime/device.hpp"

#include <algorithm>
#include <map>
#include <mutex>

#include "caffe/base/error.hpp"
#include "caffe/config.hpp"
#include "caffe/runtime/driver.hpp"

namespace caffe {
namespace {

constexpr bool kHasOpenCl = CAFFE_HAS_OPENCL != 0;

}  // namespace

bool DeviceInfo::HasExtension(std::string_view extension) const {
  return std::ranges::find(extensions, extension) != extensions.end();
}

std::string FaultMessage(std::string message, double value) {
  const size_t slot = message.rfind("{}");
  return slot == std::string::npos ? message
                                   : message.replace(slot, 2, fmt::format("{:.9g}", value));
}

const std::vector<DeviceInfo>& ListDevices() {
  static const std::vector<DeviceInfo> devices = [] {
    if constexpr (kHasOpenCl) return opencl::DescribeDevices();
    return std::vector<DeviceInfo>();
  }();
  return devices;
}

Device& OpenDevice(int number) {
  const std::vector<DeviceInfo>& known = ListDevices();
  if (known.empty()) throw DeviceError("cannot use device {}. {}", number, NoDeviceAdvice());
  if (number < 0 || number >= std::ssize(known)) {
    std::string choices;
    for (const DeviceInfo& info : known) choices += fmt::format(" {} ({})", info.number, info.name);
    throw DeviceError("there is no OpenCL device {}. Choose from:{}", number, choices);
  }
  // Never destroyed: by the time static destructors run, a driver may have been unloaded.
  static auto* const open = new std::map<int, std::unique_ptr<Device>>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  std::unique_ptr<Device>& device = (*open)[number];
  if constexpr (kHasOpenCl) {
    if (device == nullptr) device = opencl::CreateDevice(known[number]);
  }
  return *device;
}

std::string NoDeviceAdvice() {
  if (!kHasOpenCl) {
    return "This build has no OpenCL: configure it without CPU_ONLY, or use CPU mode.";
  }
  return "No OpenCL device was found. Use CPU mode, or install a driver: "
         "nvidia-opencl-icd (NVIDIA), mesa-opencl-icd or ROCm (AMD), intel-opencl-icd (Intel), "
         "or pocl-opencl-icd (any CPU).";
}

}  // namespace caffe
