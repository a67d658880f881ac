#include "support/driver_shim.hpp"

#include <mutex>
#include <optional>
#include <utility>

#include "caffe/config.hpp"

namespace caffe::testing {
namespace {

struct ShimState {
  std::mutex mutex;
  DriverCounts counts;
  std::optional<InjectedFailure::Plan> plan;
  /// What the next wait returns, and the event of the launch that is to blame.
  int late_status = 0;
  const void* failed_event = nullptr;
};

/// Never destroyed, since OpenCL objects are released during exit too.
ShimState& Shim() {
  static auto* const state = new ShimState;
  return *state;
}

}  // namespace

InjectedFailure::InjectedFailure(Plan plan) {
  const std::lock_guard lock(Shim().mutex);
  Shim().plan = std::move(plan);
}

InjectedFailure::~InjectedFailure() {
  const std::lock_guard lock(Shim().mutex);
  Shim().plan.reset();
  Shim().late_status = 0;
  Shim().failed_event = nullptr;
}

DriverCounts CountDriverCalls() {
  const std::lock_guard lock(Shim().mutex);
  return Shim().counts;
}

}  // namespace caffe::testing

#if CAFFE_HAS_OPENCL

#include <CL/cl.h>
#include <dlfcn.h>

#include <array>
#include <cstring>

namespace caffe::testing {
namespace {

/// The definition that the shim's own hides.
template <auto kFunction>
decltype(kFunction) NextDefinition(const char* name) {
  static const auto next = reinterpret_cast<decltype(kFunction)>(dlsym(RTLD_NEXT, name));
  return next;
}
#define CAFFE_DRIVERS(function) caffe::testing::NextDefinition<function>(#function)

void Tally(std::int64_t DriverCounts::*count, int change = 1) {
  const std::lock_guard lock(Shim().mutex);
  Shim().counts.*count += change;
}

template <typename Object>
Object Created(Object object) {
  if (object != nullptr) Tally(&DriverCounts::references);
  return object;
}

cl_int Enqueued(cl_int status, const cl_event* event) {
  if (status != CL_SUCCESS || event == nullptr) return status;
  Tally(&DriverCounts::events);
  Tally(&DriverCounts::references);
  return status;
}

bool IsPlanned(DriverStage stage) {
  const std::lock_guard lock(Shim().mutex);
  return Shim().plan && Shim().plan->stage == stage;
}

std::string FunctionNameOf(cl_kernel kernel) {
  std::array<char, 256> name{};
  clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, name.size(), name.data(), nullptr);
  return name.data();
}

/// The status that a call at `stage` is to fail with, or success.
cl_int DueFailure(DriverStage stage, cl_kernel kernel = nullptr) {
  const std::lock_guard lock(Shim().mutex);
  std::optional<InjectedFailure::Plan>& plan = Shim().plan;
  if (!plan || plan->stage != stage || plan->times == 0) return CL_SUCCESS;
  if (!plan->kernel.empty() && plan->kernel != FunctionNameOf(kernel)) return CL_SUCCESS;
  --plan->times;
  return plan->status;
}

void FailLater(cl_int status, const cl_event* event) {
  const std::lock_guard lock(Shim().mutex);
  Shim().late_status = status;
  Shim().failed_event = event != nullptr ? *event : nullptr;
}

cl_int Waited(cl_int status) {
  const std::lock_guard lock(Shim().mutex);
  ++Shim().counts.waits;
  return Shim().late_status != CL_SUCCESS ? Shim().late_status : status;
}

std::optional<cl_int> InjectedStatusOf(cl_event event) {
  const std::lock_guard lock(Shim().mutex);
  return event == Shim().failed_event ? std::optional(Shim().late_status) : std::nullopt;
}

}  // namespace
}  // namespace caffe::testing

namespace shim = caffe::testing;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
extern "C" {

#define CAFFE_COUNT_REFERENCES(Kind, Handle)          \
  cl_int clRetain##Kind(Handle object) {              \
    shim::Tally(&shim::DriverCounts::references);     \
    return CAFFE_DRIVERS(clRetain##Kind)(object);     \
  }                                                   \
  cl_int clRelease##Kind(Handle object) {             \
    shim::Tally(&shim::DriverCounts::references, -1); \
    return CAFFE_DRIVERS(clRelease##Kind)(object);    \
  }
CAFFE_COUNT_REFERENCES(MemObject, cl_mem)
CAFFE_COUNT_REFERENCES(Event, cl_event)
CAFFE_COUNT_REFERENCES(Kernel, cl_kernel)
CAFFE_COUNT_REFERENCES(Program, cl_program)
CAFFE_COUNT_REFERENCES(CommandQueue, cl_command_queue)

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int* status) {
  return shim::Created(CAFFE_DRIVERS(clCreateCommandQueue)(context, device, properties, status));
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
  shim::Tally(&shim::DriverCounts::arguments);
  return CAFFE_DRIVERS(clSetKernelArg)(kernel, index, size, value);
}

cl_kernel clCreateKernel(cl_program program, const char* name, cl_int* status) {
  shim::Tally(&shim::DriverCounts::kernel_objects);
  return shim::Created(CAFFE_DRIVERS(clCreateKernel)(program, name, status));
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** texts,
                                     const size_t* lengths, cl_int* status) {
  return shim::Created(
      CAFFE_DRIVERS(clCreateProgramWithSource)(context, count, texts, lengths, status));
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id* devices,
                                     const size_t* lengths, const unsigned char** binaries,
                                     cl_int* statuses, cl_int* status) {
  return shim::Created(CAFFE_DRIVERS(clCreateProgramWithBinary)(context, count, devices, lengths,
                                                                binaries, statuses, status));
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host,
                      cl_int* status) {
  if (const cl_int failure = shim::DueFailure(shim::DriverStage::kAllocation);
      failure != CL_SUCCESS) {
    *status = failure;
    return nullptr;
  }
  shim::Tally(&shim::DriverCounts::allocations);
  return shim::Created(CAFFE_DRIVERS(clCreateBuffer)(context, flags, size, host, status));
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id* devices,
                      const char* options, void (*notify)(cl_program, void*), void* data) {
  if (const cl_int failure = shim::DueFailure(shim::DriverStage::kBuild); failure != CL_SUCCESS) {
    return failure;
  }
  return CAFFE_DRIVERS(clBuildProgram)(program, count, devices, options, notify, data);
}

cl_int clGetProgramBuildInfo(cl_program program, cl_device_id device, cl_program_build_info what,
                             size_t room, void* value, size_t* size) {
  if (what != CL_PROGRAM_BUILD_LOG || !shim::IsPlanned(shim::DriverStage::kBuild)) {
    return CAFFE_DRIVERS(clGetProgramBuildInfo)(program, device, what, room, value, size);
  }
  if (size != nullptr) *size = std::strlen(shim::kInjectedBuildLog) + 1;
  if (value != nullptr) std::strncpy(static_cast<char*>(value), shim::kInjectedBuildLog, room);
  return CL_SUCCESS;
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes,
                              const size_t* offset, const size_t* items, const size_t* group,
                              cl_uint count, const cl_event* after, cl_event* event) {
  if (const cl_int failure = shim::DueFailure(shim::DriverStage::kLaunch, kernel);
      failure != CL_SUCCESS) {
    return failure;
  }
  shim::Tally(&shim::DriverCounts::launches);
  const cl_int status = CAFFE_DRIVERS(clEnqueueNDRangeKernel)(queue, kernel, axes, offset, items,
                                                              group, count, after, event);
  if (const cl_int failure = shim::DueFailure(shim::DriverStage::kRun, kernel);
      failure != CL_SUCCESS) {
    shim::FailLater(failure, event);
  }
  return shim::Enqueued(status, event);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                            size_t size, const void* source, cl_uint count, const cl_event* after,
                            cl_event* event) {
  if (const cl_int failure = shim::DueFailure(shim::DriverStage::kWrite); failure != CL_SUCCESS) {
    return failure;
  }
  return shim::Enqueued(CAFFE_DRIVERS(clEnqueueWriteBuffer)(queue, buffer, blocks, offset, size,
                                                            source, count, after, event),
                        event);
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue queue, cl_uint count, const cl_event* after,
                                   cl_event* event) {
  return shim::Enqueued(CAFFE_DRIVERS(clEnqueueMarkerWithWaitList)(queue, count, after, event),
                        event);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                           size_t size, void* target, cl_uint count, const cl_event* after,
                           cl_event* event) {
  return shim::Waited(
      shim::Enqueued(CAFFE_DRIVERS(clEnqueueReadBuffer)(queue, buffer, blocks, offset, size, target,
                                                        count, after, event),
                     event));
}

cl_int clFinish(cl_command_queue queue) { return shim::Waited(CAFFE_DRIVERS(clFinish)(queue)); }

cl_int clWaitForEvents(cl_uint count, const cl_event* events) {
  const cl_int status = shim::Waited(CAFFE_DRIVERS(clWaitForEvents)(count, events));
  return status == CL_SUCCESS ? status : CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
}

cl_int clGetEventInfo(cl_event event, cl_event_info what, size_t room, void* value, size_t* size) {
  const cl_int status = CAFFE_DRIVERS(clGetEventInfo)(event, what, room, value, size);
  const std::optional<cl_int> injected = shim::InjectedStatusOf(event);
  if (injected && what == CL_EVENT_COMMAND_EXECUTION_STATUS && value != nullptr) {
    *static_cast<cl_int*>(value) = *injected;
  }
  return status;
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

#endif  // CAFFE_HAS_OPENCL
