#include "caffe/runtime/memory.hpp"

#include <algorithm>
#include <cstdlib>

#include "caffe/base/error.hpp"

namespace caffe {

Memory::Memory(Device* device, void* handle, Index bytes)
    : device_(device), handle_(handle), bytes_(bytes) {
  static std::atomic<std::uint64_t> next_id = 1;
  id_ = next_id.fetch_add(1, std::memory_order_relaxed);
}

std::shared_ptr<Memory> Memory::Hold() {
  struct Holder {
    explicit Holder(Memory& memory) : owner(memory.shared_from_this()) { ++owner->holders_; }
    Holder(const Holder&) = delete;
    Holder& operator=(const Holder&) = delete;
    ~Holder() { --owner->holders_; }
    std::shared_ptr<Memory> owner;
  };
  return {std::make_shared<Holder>(*this), this};
}

std::shared_ptr<Memory> AllocateHost(Index bytes) {
  // calloc leaves large blocks untouched until they are used.
  void* address = std::calloc(std::max<Index>(bytes, 1), 1);
  if (address == nullptr) {
    throw DeviceError("out of host memory for {} MiB. Use a smaller batch.", bytes >> 20);
  }
  return {new Memory(nullptr, address, bytes), [](const Memory* memory) {
            std::free(memory->handle());
            delete memory;
          }};
}

}  // namespace caffe
