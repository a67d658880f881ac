#pragma once

#include <cstddef>
#include <memory>

#include "caffe/base/shape.hpp"

namespace caffe {

class Device;

/// A block of bytes on the host or on one device. Whoever allocates it supplies the deleter.
class Memory {
 public:
  Memory(Device* device, void* handle, Index bytes)
      : device_(device), handle_(handle), bytes_(bytes) {}

  /// Null for host memory.
  Device* device() const { return device_; }
  /// The address on the host; the `cl_mem` on a device.
  void* handle() const { return handle_; }
  Index bytes() const { return bytes_; }

 private:
  Device* device_;
  void* handle_;
  Index bytes_;
};

/// Zero-filled host memory. Throws Error if the system has too little.
std::shared_ptr<Memory> AllocateHost(Index bytes);

}  // namespace caffe
