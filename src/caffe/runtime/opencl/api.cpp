#include "caffe/runtime/opencl/api.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <iterator>
#include <map>
#include <sstream>

#include "caffe/base/error.hpp"
#include "caffe/runtime/driver.hpp"
#include "caffe/runtime/opencl/platforms.hpp"
#include "caffe/runtime/vendor_features.hpp"

namespace caffe::opencl {
namespace {

std::atomic<bool> forked_with_drivers = false;

bool IsGpu(const cl::Device& device) {
  return (device.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_GPU) != 0;
}

Vendor VendorOf(const cl::Device& device) {
  switch (device.getInfo<CL_DEVICE_VENDOR_ID>()) {  // PCI vendor numbers.
    case 0x10de:
      return Vendor::kNvidia;
    case 0x1002:
      return Vendor::kAmd;
    case 0x8086:
      return Vendor::kIntel;
    case 0x13b5:
      return Vendor::kArm;
    default:  // Arm's driver gives the GPU's own number.
      return device.getInfo<CL_DEVICE_NAME>().starts_with("Mali") ||
                     device.getInfo<CL_DEVICE_VENDOR>() == "ARM"
                 ? Vendor::kArm
                 : Vendor::kOther;
  }
}

/// Only NVIDIA's own driver compiles inline PTX; other platforms may drive the same card.
int PtxArchOf(const cl::Device& device, const std::string& platform) {
  if (!platform.starts_with("NVIDIA") || !AllowsVendorFeatures()) return 0;
  return static_cast<int>(10 * device.getInfo<CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV>() +
                          device.getInfo<CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV>());
}

std::vector<std::string> ExtensionsOf(const cl::Device& device) {
  std::istringstream words(device.getInfo<CL_DEVICE_EXTENSIONS>());
  return {std::istream_iterator<std::string>(words), {}};
}

std::vector<Index> SubGroupSizesOf(const cl::Device& device) {
  std::vector<size_t> sizes;
  device.getInfo(CL_DEVICE_SUB_GROUP_SIZES_INTEL, &sizes);  // Leaves none without the extension.
  return {sizes.begin(), sizes.end()};
}

DeviceInfo Describe(const cl::Device& device, int number) {
  const std::string platform =
      cl::Platform(device.getInfo<CL_DEVICE_PLATFORM>()).getInfo<CL_PLATFORM_NAME>();
  return {
      .number = number,
      .name = device.getInfo<CL_DEVICE_NAME>(),
      .platform = platform,
      .driver = device.getInfo<CL_DRIVER_VERSION>(),
      .opencl_version = device.getInfo<CL_DEVICE_VERSION>(),
      .extensions = ExtensionsOf(device),
      .vendor = VendorOf(device),
      .is_gpu = IsGpu(device),
      .has_double = device.getInfo<CL_DEVICE_DOUBLE_FP_CONFIG>() != 0,
      .compute_units = device.getInfo<CL_DEVICE_MAX_COMPUTE_UNITS>(),
      .max_group_size = static_cast<Index>(device.getInfo<CL_DEVICE_MAX_WORK_GROUP_SIZE>()),
      .local_bytes = static_cast<Index>(device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>()),
      .global_bytes = static_cast<Index>(device.getInfo<CL_DEVICE_GLOBAL_MEM_SIZE>()),
      .max_allocation_bytes = static_cast<Index>(device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>()),
      .native_float_width = device.getInfo<CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT>(),
      .sub_group_sizes = SubGroupSizesOf(device),
      .ptx_arch = PtxArchOf(device, platform),
  };
}

}  // namespace

std::string DescribeStatus(cl_int status) {
#define CAFFE_NAMED(code) \
  { code, #code }
  static const std::map<cl_int, std::string_view> kNames = {
      CAFFE_NAMED(CL_DEVICE_NOT_AVAILABLE),
      CAFFE_NAMED(CL_COMPILER_NOT_AVAILABLE),
      CAFFE_NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE),
      CAFFE_NAMED(CL_OUT_OF_RESOURCES),
      CAFFE_NAMED(CL_OUT_OF_HOST_MEMORY),
      CAFFE_NAMED(CL_BUILD_PROGRAM_FAILURE),
      CAFFE_NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
      CAFFE_NAMED(CL_INVALID_VALUE),
      CAFFE_NAMED(CL_INVALID_COMMAND_QUEUE),
      CAFFE_NAMED(CL_INVALID_MEM_OBJECT),
      CAFFE_NAMED(CL_INVALID_BINARY),
      CAFFE_NAMED(CL_INVALID_KERNEL_NAME),
      CAFFE_NAMED(CL_INVALID_ARG_INDEX),
      CAFFE_NAMED(CL_INVALID_ARG_VALUE),
      CAFFE_NAMED(CL_INVALID_ARG_SIZE),
      CAFFE_NAMED(CL_INVALID_KERNEL_ARGS),
      CAFFE_NAMED(CL_INVALID_WORK_GROUP_SIZE),
      CAFFE_NAMED(CL_INVALID_WORK_ITEM_SIZE),
      CAFFE_NAMED(CL_INVALID_BUFFER_SIZE),
  };
#undef CAFFE_NAMED
  const auto name = kNames.find(status);
  return fmt::format("{} ({})", name == kNames.end() ? "OpenCL error" : name->second, status);
}

void Check(cl_int status, std::string_view action) {
  if (status != CL_SUCCESS) throw DeviceError("{} failed: {}", action, DescribeStatus(status));
}

bool IsForked() { return forked_with_drivers.load(std::memory_order_relaxed); }

void RefuseAfterFork() {
  if (IsForked()) {
    throw DeviceError(
        "OpenCL cannot be used after fork() once the parent has used it. Fork first, or start the "
        "child afresh (in Python, multiprocessing's \"spawn\").");
  }
}

const std::vector<cl::Device>& NumberedDevices() {
  static const auto* const devices = [] {
    pthread_atfork(nullptr, nullptr, [] { forked_with_drivers = true; });
    auto* found = new std::vector<cl::Device>;
    for (const cl::Platform& platform : FindPlatforms()) {
      std::vector<cl::Device> offered;
      platform.getDevices(CL_DEVICE_TYPE_ALL, &offered);
      std::ranges::copy_if(offered, std::back_inserter(*found), [](const cl::Device& device) {
        return device.getInfo<CL_DEVICE_AVAILABLE>() == CL_TRUE;
      });
    }
    std::stable_partition(found->begin(), found->end(), IsGpu);
    return found;
  }();
  return *devices;
}

std::vector<DeviceInfo> DescribeDevices() {
  std::vector<DeviceInfo> infos;
  for (const cl::Device& device : NumberedDevices()) {
    infos.push_back(Describe(device, static_cast<int>(infos.size())));
  }
  return infos;
}

}  // namespace caffe::opencl
