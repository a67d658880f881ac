// Work that a device leaves undone once a kernel has reported a fault, up to the host's next read.
// That lets the host run iterations ahead, and still find the state from before a bad one.
#pragma once

#include "caffe/core/context.hpp"

namespace caffe::ops {

/// Kernels receive `global const int* faults`: null without a device, and else not 0 after a fault.
struct UnseenFaults {
  void Bind(Arguments& arguments) const {
    if (device == nullptr) return arguments.AddBuffer(nullptr, /*is_written=*/false);
    arguments.AddFaultBuffer(&device->LeaseFaultBuffer());
  }
  Device* device;
};

/// to = from, both row-major `real`; but not after such a fault, if it `heeds_faults`.
void CopyUnlessFaulted(const Context& ctx, bool heeds_faults, const Tensor& from, const Tensor& to);

}  // namespace caffe::ops
