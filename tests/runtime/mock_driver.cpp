// An OpenCL driver with one GPU, which can only be described. It is built under NVIDIA's name.
// With MOCK_ICD_VERSION_2 set, it offers version 2 of cl_khr_icd.
#include <CL/cl_icd.h>

#include <cstdlib>
#include <cstring>
#include <string_view>

namespace {

/// What every object of a driver starts with.
struct MockObject {
  const cl_icd_dispatch* dispatch;
};

MockObject* TheMockObject();

/// Where the answer to a query goes.
struct Reply {
  Reply(size_t room, void* value, size_t* size) : room(room), value(value), size(size) {}

  size_t room;
  void* value;
  size_t* size;

  template <typename T>
  cl_int With(const T& answer) const {
    if (value != nullptr) std::memcpy(value, &answer, sizeof answer);
    if (size != nullptr) *size = sizeof answer;
    return CL_SUCCESS;
  }

  /// Which is also an empty text or list.
  cl_int WithZero() const {
    if (value != nullptr) std::memset(value, 0, room);
    if (size != nullptr) *size = 0;
    return CL_SUCCESS;
  }
};

cl_int DescribeMockPlatform(cl_platform_id /*platform*/, cl_platform_info what, size_t room,
                            void* value, size_t* size) {
  const Reply reply(room, value, size);
  return what == CL_PLATFORM_EXTENSIONS ? reply.With("cl_khr_icd") : reply.With("Mock");
}

cl_int DescribeMockDevice(cl_device_id /*device*/, cl_device_info what, size_t room, void* value,
                          size_t* size) {
  const Reply reply(room, value, size);
  switch (what) {
    case CL_DEVICE_NAME:
      return reply.With("Mock GPU");
    case CL_DEVICE_TYPE:
      return reply.With(cl_device_type{CL_DEVICE_TYPE_GPU});
    case CL_DEVICE_AVAILABLE:
      return reply.With(cl_bool{CL_TRUE});
    case CL_DEVICE_PLATFORM:
      return reply.With(static_cast<void*>(TheMockObject()));
    default:
      return reply.WithZero();
  }
}

template <typename Handle>
cl_int ListMockObject(cl_uint /*room*/, Handle* handles, cl_uint* count) {
  if (handles != nullptr) *handles = reinterpret_cast<Handle>(TheMockObject());
  if (count != nullptr) *count = 1;
  return CL_SUCCESS;
}

/// It stands for the platform and for the device.
MockObject* TheMockObject() {
  static const cl_icd_dispatch kTable = [] {
    cl_icd_dispatch table{};
    table.clGetPlatformInfo = DescribeMockPlatform;
    table.clGetDeviceInfo = DescribeMockDevice;
    table.clGetDeviceIDs = [](cl_platform_id /*platform*/, cl_device_type /*type*/, cl_uint room,
                              cl_device_id* devices,
                              cl_uint* count) { return ListMockObject(room, devices, count); };
    table.clRetainDevice =
        table.clReleaseDevice = [](cl_device_id /*device*/) { return CL_SUCCESS; };
    return table;
  }();
  static MockObject object{&kTable};
  return &object;
}

}  // namespace

void* clGetExtensionFunctionAddress(const char* func_name) {
  const std::string_view name = func_name;
  if (name == "clGetPlatformInfo") return reinterpret_cast<void*>(DescribeMockPlatform);
  if (name == "clIcdGetPlatformIDsKHR") {
    return reinterpret_cast<void*>(ListMockObject<cl_platform_id>);
  }
  if (name == "clIcdSetPlatformDispatchDataKHR" && std::getenv("MOCK_ICD_VERSION_2") != nullptr) {
    return reinterpret_cast<void*>(std::abort);
  }
  return nullptr;
}
