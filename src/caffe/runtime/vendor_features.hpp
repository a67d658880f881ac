// What a driver offers, or needs, beyond standard OpenCL.
#pragma once

#include <string>
#include <string_view>

#include "caffe/runtime/device.hpp"

namespace caffe {

/// False under `CAFFE_VENDOR_FEATURES=0`, which keeps kernels off inline PTX and matrix units.
bool AllowsVendorFeatures();

/// Whether launches of two queues may write to different parts of one buffer at once, and gain by
/// it. OpenCL leaves the first undefined. NVIDIA's driver does so in place.
bool OverlapsQueues(const DeviceInfo& device);

/// The target that AMD's own driver compiles for, in hexadecimal: 0x90a for gfx90a, and 0x1100 for
/// gfx1100. It is 0 under any other driver, which has none of that compiler's built-in functions.
int AmdArchOf(const DeviceInfo& device);

/// A specialisation that defines this macro gets 256 registers in each of Intel's threads, and half
/// as many threads.
constexpr std::string_view kLargeRegisterFile = "LARGE_REGISTER_FILE";

/// One that defines this lets AMD's compiler flush subnormal floats to zero. Only then do Vega's
/// chips multiply a half and add it to a float in one instruction.
constexpr std::string_view kMayFlushFloats = "MAY_FLUSH_FLOATS";

/// All that the compiler is told.
std::string CompilerOptions(const DeviceInfo& device, const Specialization& specialization);

}  // namespace caffe
