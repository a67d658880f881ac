#include "caffe/runtime/opencl/launch.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "caffe/base/error.hpp"

namespace caffe::opencl {
namespace {

void SetArgument(const Device& device, const KernelName& name, const cl::Kernel& kernel,
                 cl_uint index, const Arguments::Entry& entry, std::span<const std::byte> value) {
  if (entry.buffer != nullptr && entry.buffer->device() != &device) {
    throw DeviceError(
        "kernel {} was given memory of another device or of the host. After changing the mode or "
        "the device, run forward again before backward.",
        name.name);
  }
  cl_mem buffer = entry.buffer != nullptr ? HandleOf(*entry.buffer) : nullptr;
  const cl_int status = entry.size > 0 ? clSetKernelArg(kernel(), index, value.size(), value.data())
                                       : clSetKernelArg(kernel(), index, sizeof(cl_mem), &buffer);
  if (status != CL_SUCCESS) {
    Check(status, fmt::format("setting argument {} of kernel {}", index, name.name));
  }
}

}  // namespace

NdRange::NdRange(const Grid& grid, Index max_group_size) {
  constexpr Index kDefaultGroupSize = 256;
  for (int axis = 0; axis < 3; ++axis) {
    const Index usual = axis == 0 ? std::min(kDefaultGroupSize, max_group_size) : 1;
    const Index size = grid.group[axis] > 0 ? grid.group[axis] : usual;
    group[axis] = size;
    items[axis] = RoundUp(grid.items[axis], size);
  }
}

void SetArguments::Update(const Device& device, const KernelName& name, const cl::Kernel& kernel,
                          const Arguments& arguments) {
  std::vector<std::byte> known = std::exchange(bytes_, {});
  size_t position = 0;
  cl_uint index = 0;
  for (const Arguments::Entry& entry : arguments.entries()) {
    const std::uint64_t id = entry.buffer != nullptr ? entry.buffer->id() : 0;
    const std::span<const std::byte> value =
        entry.size > 0 ? arguments.BytesOf(entry) : std::as_bytes(std::span(&id, 1));
    const bool is_new = position + value.size() > known.size();
    if (is_new) known.resize(position + value.size());
    if (is_new || std::memcmp(&known[position], value.data(), value.size()) != 0) {
      SetArgument(device, name, kernel, index, entry, value);
      std::memcpy(&known[position], value.data(), value.size());
    }
    position += value.size();
    ++index;
  }
  bytes_ = std::move(known);
}

cl::Kernel KernelOf(const cl::Program& program, const KernelName& name) {
  cl_int status = CL_SUCCESS;
  cl::Kernel kernel(program, std::string(name.name).c_str(), &status);
  Check(status, "creating a kernel");
  return kernel;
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
