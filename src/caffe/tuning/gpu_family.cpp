#include "caffe/tuning/gpu_family.hpp"

#include <fmt/format.h>

namespace caffe::tuning {
namespace {

// The H100, on which the cost models were fitted.
constexpr GpuFamily kNvidiaGpus{"NVIDIA GPUs", true, 1, 128, 65536, 228 << 10, 255};

// GCN, the least that ROCm's table of GPUs lists: four 16-wide SIMDs, 256 KiB of vector registers
// and 64 KiB of LDS in a compute unit. RDNA and CDNA have as much or more.
constexpr GpuFamily kAmdGpus{"AMD GPUs", false, 1, 64, 65536, 64 << 10, 256};

// Xe-LP, from Intel's GPU optimisation guide. OpenCL counts execution units, of which 16 share
// 128 KiB. Each is 8 wide, and has 7 threads of 128 registers of 32 bytes: 128 words for each of 8
// work-items.
constexpr GpuFamily kIntelGpus{"Intel GPUs", false, 16, Index{16} * 8, Index{16} * 7 * 128 * 8,
                               128 << 10,    128};

// Mali Valhall, from Arm's guides: 32 multiply-adds in a core, and 64 registers in a thread. They
// give no size for the register file, so 512 such threads is a guess. Local memory is main memory.
constexpr GpuFamily kArmGpus{"Arm GPUs", false, 1, 32, Index{512} * 64, Index{1} << 30, 64};

// Within what the families above all have, but for Arm's few registers.
constexpr GpuFamily kOtherGpus{"other GPUs", false, 1, 64, 32768, 64 << 10, 128};

}  // namespace

const GpuFamily& FamilyOf(const DeviceInfo& device) {
  // A CPU that is made to run a GPU's kernels has no registers to fit them to.
  if (!device.is_gpu || device.vendor == Vendor::kNvidia) return kNvidiaGpus;
  if (device.vendor == Vendor::kAmd) return kAmdGpus;
  if (device.vendor == Vendor::kIntel) return kIntelGpus;
  return device.vendor == Vendor::kArm ? kArmGpus : kOtherGpus;
}

Index CoresOf(const DeviceInfo& device) {
  return CeilDiv(device.compute_units, FamilyOf(device).units_in_a_core);
}

std::string DescribeDefaults(const DeviceInfo& device) {
  if (!device.is_gpu) return "CPUs (measured)";
  const GpuFamily& family = FamilyOf(device);
  return fmt::format("{} ({})", family.name, family.is_measured ? "measured" : "unmeasured");
}

}  // namespace caffe::tuning
