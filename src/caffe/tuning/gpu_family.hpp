// What untuned choices assume of a GPU, beyond what OpenCL says about it.
#pragma once

#include <string>
#include <string_view>

#include "caffe/runtime/device.hpp"

namespace caffe::tuning {

/// A core is what runs whole work-groups, and owns their local memory. Registers have 32 bits.
struct GpuFamily {
  std::string_view name;
  /// If not, the figures are the vendor's, and no such device has run the kernels.
  bool is_measured = false;
  Index units_in_a_core = 1;  ///< How many of OpenCL's compute units make a core.
  Index core_products = 64;   ///< Multiply-adds in fp32, in one cycle.
  Index core_registers = 65536;
  Index core_local_bytes = 64 << 10;
  Index item_registers =
      128;  ///< A work-item that needs more spills, or leaves the core too empty.
  /// The work-items that a core must hold at once to hide its latencies; 0 if nothing is known.
  Index least_resident_items = 0;
  /// If not, local memory is only main memory.
  bool has_fast_local_memory = true;
  /// The peak rate of NVIDIA's tensor cores in TF32, over that of fp32. In 16 bits it is twice
  /// this.
  double tf32_speedup = 1;
};

const GpuFamily& FamilyOf(const DeviceInfo& device);
/// Under Qualcomm's driver or Mesa's.
bool IsAdreno(const DeviceInfo& device);
Index CoresOf(const DeviceInfo& device);
inline bool HasFewRegisters(const DeviceInfo& device) {
  return FamilyOf(device).item_registers <= 64;
}

/// "AMD RDNA GPUs", "CPUs".
std::string_view NameOfFamily(const DeviceInfo& device);
/// Where the device's untuned choices come from, for reports: "AMD GPUs (unmeasured)".
std::string DescribeDefaults(const DeviceInfo& device);

}  // namespace caffe::tuning
