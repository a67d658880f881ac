#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "caffe/runtime/device.hpp"

namespace caffe::opencl {

/// The buffers that kernels write to with `report_fault`. Each thread has its own, so that one
/// net's bad label is not thrown at another net. Thread-safe.
class FaultRecords {
 public:
  explicit FaultRecords(Device& device) : device_(device) {}

  /// As Device::BindFault.
  void Bind(std::string_view message, Arguments& arguments);
  /// As Device::LeaseFaultBuffer.
  const Memory& BufferOfThisThread();

  /// Throws ConfigError for the first fault of the kernels that this thread, or one that has ended,
  /// launched since the last call. Waits for the device if there can be one.
  void ThrowIfAny();

 private:
  struct Lease {
    std::weak_ptr<const void> thread;
    std::shared_ptr<Memory> buffer;
  };

  /// Ends a lease that this thread answers for; null if there is none.
  std::shared_ptr<Memory> TakeLeased();

  Device& device_;
  std::mutex mutex_;
  /// A site is a position in here, counted from 1.
  std::vector<std::string> messages_;
  std::vector<Lease> leases_;
  /// Buffers known to hold no fault.
  std::vector<std::shared_ptr<Memory>> blank_;
};

}  // namespace caffe::opencl
