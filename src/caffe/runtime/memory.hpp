#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "caffe/base/shape.hpp"

namespace caffe {

class Device;

/// A block of bytes on the host or on one device. It lives in a shared_ptr, whose deleter comes
/// from whoever allocates it.
class Memory : public std::enable_shared_from_this<Memory> {
 public:
  Memory(Device* device, void* handle, Index bytes);

  /// Null for host memory.
  Device* device() const { return device_; }
  /// The address on the host; the `cl_mem` on a device.
  void* handle() const { return handle_; }
  Index bytes() const { return bytes_; }
  /// Names the block behind the handle. Unlike a handle, it is never used again.
  std::uint64_t id() const { return id_; }

  /// A pointer that counts among the holders for as long as it or a copy lives. Whoever relies on
  /// the contents holds the memory, and only a sole holder overwrites it.
  std::shared_ptr<Memory> Hold();
  int holders() const { return holders_; }
  /// Memory whose owner writes to it whatever the holders: values in it are kept by copying them.
  bool is_pinned() const { return is_pinned_; }
  void Pin() { is_pinned_ = true; }
  void Unpin() { is_pinned_ = false; }

  /// Makes a placeholder, which was made without a handle, stand for `block`.
  void StandFor(const Memory& block) {
    handle_ = block.handle_;
    id_ = block.id_;
  }
  /// The same, and keeps the block alive.
  void TakeOver(std::shared_ptr<Memory> block) {
    StandFor(*block);
    block_ = std::move(block);
  }

 private:
  Device* device_;
  void* handle_;
  Index bytes_;
  std::uint64_t id_;
  std::atomic<int> holders_ = 0;
  bool is_pinned_ = false;
  std::shared_ptr<Memory> block_;
};

/// Zero-filled host memory. Throws Error if the system has too little.
std::shared_ptr<Memory> AllocateHost(Index bytes);

}  // namespace caffe
