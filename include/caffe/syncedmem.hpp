#pragma once

#include <cstddef>
#include <memory>

#include "caffe/common.hpp"

namespace caffe {

class Array;

/// Untyped memory, zero until it is written: a blob's, or a layer's own. As with Blob, every
/// pointer is the host's, and asking for one fetches what a device has computed.
class SyncedMemory {
 public:
  enum SyncedHead { UNINITIALIZED, HEAD_AT_CPU, HEAD_AT_GPU, SYNCED };

  explicit SyncedMemory(std::size_t size = 0);
  SyncedMemory(const SyncedMemory&) = delete;
  SyncedMemory& operator=(const SyncedMemory&) = delete;
  ~SyncedMemory();

  const void* cpu_data();
  void* mutable_cpu_data();
  /// Uses size() bytes of the caller's memory, which must outlive that use.
  void set_cpu_data(void* data);
  const void* gpu_data() { return cpu_data(); }
  void* mutable_gpu_data() { return mutable_cpu_data(); }
  void set_gpu_data(void* data) { set_cpu_data(data); }

  /// UNINITIALIZED for memory that nothing has used, else HEAD_AT_CPU.
  SyncedHead head() const;
  /// In bytes.
  std::size_t size() const { return size_; }

 private:
  friend class BlobBase;
  /// Makes `memory` stand for the storage of `array`, unless it does.
  static const shared_ptr<SyncedMemory>& Follow(const Array& array,
                                                shared_ptr<SyncedMemory>& memory);

  std::unique_ptr<Array> array_;
  std::size_t size_;
  bool was_read_ = false;
};

}  // namespace caffe
