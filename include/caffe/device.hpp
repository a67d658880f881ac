#pragma once

#include <cstddef>
#include <string>

namespace caffe {

/// The CPU or an OpenCL device, as programs for OpenCL Caffe ask about one. The functions of
/// `Caffe` give these out, and they last as long as the process.
class DeviceHandle {
 public:
  /// The number in `caffe device_query`, or -1 for the CPU.
  int id() const { return id_; }
  int list_id() const { return id_; }
  std::string name() const;

  /// Waits for all that was enqueued.
  void FinishQueues() const;

  /// The bytes that the library holds on the device; 0 for the CPU. It keeps the buffers that it
  /// has used, so this is what the work since the last reset has needed.
  std::size_t peak_memory_usage() const;
  /// Gives the idle buffers back to the driver.
  void ResetPeakMemoryUsage() const;

 private:
  friend class Caffe;
  explicit DeviceHandle(int id) : id_(id) {}

  int id_;
};

}  // namespace caffe
