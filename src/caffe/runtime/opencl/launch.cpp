#include "caffe/runtime/opencl/launch.hpp"

#include <algorithm>

#include "caffe/base/error.hpp"

namespace caffe::opencl {

NdRange::NdRange(const Grid& grid, Index max_group_size) {
  constexpr Index kDefaultGroupSize = 256;
  for (int axis = 0; axis < 3; ++axis) {
    const Index usual = axis == 0 ? std::min(kDefaultGroupSize, max_group_size) : 1;
    const Index size = grid.group[axis] > 0 ? grid.group[axis] : usual;
    group[axis] = size;
    items[axis] = RoundUp(grid.items[axis], size);
  }
}

void SetArguments(const Device& device, const KernelName& name, const cl::Kernel& kernel,
                  const Arguments& arguments) {
  cl_uint index = 0;
  for (const Arguments::Entry& entry : arguments.entries()) {
    if (entry.buffer != nullptr && entry.buffer->device() != &device) {
      throw DeviceError(
          "kernel {} was given memory of another device or of the host. After changing the mode "
          "or the device, run forward again before backward.",
          name.name);
    }
    cl_mem buffer = entry.buffer != nullptr ? HandleOf(*entry.buffer) : nullptr;
    const cl_int status = entry.size > 0 ? clSetKernelArg(kernel(), index, entry.size,
                                                          arguments.bytes() + entry.offset)
                                         : clSetKernelArg(kernel(), index, sizeof(cl_mem), &buffer);
    if (status != CL_SUCCESS) {
      Check(status, fmt::format("setting argument {} of kernel {}", index, name.name));
    }
    ++index;
  }
}

Index BytesOfBuffers(const Arguments& arguments) {
  Index bytes = 0;
  for (const Arguments::Entry& entry : arguments.entries()) {
    if (entry.buffer != nullptr) bytes += entry.buffer->bytes();
  }
  return bytes;
}

// A command that ends abnormally leaves its error code as its event's status.
cl_int OutcomeOf(const cl::Event& event) {
  const cl_int waited = event.wait();
  const cl_int outcome = event.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>();
  return outcome < 0 ? outcome : waited;
}

std::vector<TracedLaunch> TimesOf(const std::vector<TracedEvent>& events) {
  std::vector<TracedLaunch> launches;
  launches.reserve(events.size());
  for (const TracedEvent& traced : events) {
    const cl_ulong start = traced.before() != nullptr
                               ? traced.before.getProfilingInfo<CL_PROFILING_COMMAND_END>()
                               : traced.event.getProfilingInfo<CL_PROFILING_COMMAND_START>();
    launches.push_back({traced.kernel, traced.scope, start,
                        traced.event.getProfilingInfo<CL_PROFILING_COMMAND_END>()});
  }
  return launches;
}

}  // namespace caffe::opencl
