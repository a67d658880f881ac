// Puts a launch in the driver's terms, and reads from its events how it went.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "caffe/runtime/device.hpp"
#include "caffe/runtime/opencl/api.hpp"

namespace caffe::opencl {

/// A grid as the driver takes it: in whole groups.
struct NdRange {
  NdRange(const Grid& grid, Index max_group_size);

  std::array<size_t, 3> items{};
  std::array<size_t, 3> group{};
};

/// The arguments that one kernel object holds. Its caller keeps other threads from it until the
/// kernel is enqueued.
class SetArguments {
 public:
  /// Sets those that differ. Throws DeviceError for a buffer that is not `device`'s.
  void Update(const Device& device, const KernelName& name, const cl::Kernel& kernel,
              const Arguments& arguments);

 private:
  /// Each value in turn, with a buffer's id for the buffer. Empty if they are not known.
  std::vector<std::byte> bytes_;
};

/// Another object for the same kernel, without arguments.
cl::Kernel KernelOf(const cl::Program& program, const KernelName& name);

Index BytesOfBuffers(const Arguments& arguments);

/// Waits, and returns CL_SUCCESS or the error that the command ended with.
cl_int OutcomeOf(const cl::Event& event);

/// A launch on a queue that profiles.
struct TracedEvent {
  std::string kernel;
  std::string scope;
  cl::Event before;  ///< For another library's work, which lies between two markers.
  cl::Event event;
};

/// The events must be complete.
std::vector<TracedLaunch> TimesOf(const std::vector<TracedEvent>& events);

}  // namespace caffe::opencl
