#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "caffe/runtime/memory.hpp"

namespace caffe {

/// Keeps a device's dropped buffers for reuse, so that a steady step never calls the driver's
/// allocator and values with disjoint lifetimes share memory. Thread-safe. Outlives its buffers.
class BufferPool {
 public:
  struct Driver {
    std::function<void*(Index bytes)> create;
    std::function<void(void* handle)> release;
  };

  /// Buffers belong to `device`, and may take `capacity` bytes in all.
  BufferPool(Device* device, Index capacity, Driver driver)
      : device_(device), capacity_(capacity), driver_(std::move(driver)) {}
  ~BufferPool() { ReleaseIdle(); }

  /// Throws DeviceError if the buffers in use leave no room.
  std::shared_ptr<Memory> Allocate(Index bytes);
  /// The buffer with this Memory::id if it is idle, else null.
  std::shared_ptr<Memory> Reclaim(std::uint64_t id);
  /// Gives the idle buffers back to the driver.
  void Trim();

  Index reserved_bytes() const;
  Index peak_reserved_bytes() const;

 private:
  using IdleBuffers = std::multimap<Index, std::unique_ptr<Memory>>;

  // These four are called with the lock held.
  std::unique_ptr<Memory> Create(Index bytes);
  std::unique_ptr<Memory> TakeIdle(IdleBuffers::iterator buffer);
  std::shared_ptr<Memory> HandOut(std::unique_ptr<Memory> memory);
  void ReleaseIdle();

  Device* device_;
  Index capacity_;
  Driver driver_;

  mutable std::mutex mutex_;
  IdleBuffers idle_;
  std::unordered_map<std::uint64_t, IdleBuffers::iterator> idle_by_id_;
  Index used_ = 0;
  Index peak_used_ = 0;
  Index reserved_ = 0;
  Index peak_reserved_ = 0;
};

}  // namespace caffe
