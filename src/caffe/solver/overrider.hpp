#pragma once

#include <bit>
#include <cstddef>

namespace caffe {

/// The function that a call of the virtual `method` on `object` would run. Compared with what a
/// constructor saw, it tells whether a subclass overrides the method, which C++ has no way to ask.
/// `Class` itself declares the method, and has at most one base.
template <typename Class, typename Function>
const void* Overrider(const Class& object, Function Class::*method) {
  // In the Itanium ABI this is the method's offset in the table, plus 1 except on Arm.
  struct MethodPointer {
    std::size_t offset;
    std::ptrdiff_t adjustment;
  };
  const void* const* const table = *reinterpret_cast<const void* const* const*>(&object);
  return table[std::bit_cast<MethodPointer>(method).offset / sizeof(void*)];
}

}  // namespace caffe
