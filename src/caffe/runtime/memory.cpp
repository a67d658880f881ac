#include "caffe/runtime/memory.hpp"

#include <algorithm>
#include <cstdlib>

#include "caffe/base/error.hpp"

namespace caffe {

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
