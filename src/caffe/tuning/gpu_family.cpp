#include "caffe/tuning/gpu_family.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "caffe/runtime/vendor_features.hpp"

namespace caffe::tuning {
namespace {

// The H100, on which the cost models were fitted.
constexpr GpuFamily kNvidiaGpus{.name = "NVIDIA GPUs",
                                .is_measured = true,
                                .core_products = 128,
                                .core_local_bytes = 228 << 10,
                                .item_registers = 255,
                                .tf32_speedup = 8};

constexpr GpuFamily kNvidiaDataCentreGpus{.name = "NVIDIA's other data-centre GPUs",
                                          .core_products = 128,
                                          .core_local_bytes = 228 << 10,
                                          .item_registers = 255,
                                          .tf32_speedup = 8};

// From NVIDIA's paper on GA102: a GeForce multiplies TF32 no faster than fp32. Workstation cards on
// the same chips have twice its rate, which changes no choice that matters.
constexpr GpuFamily kGeForceGpus{.name = "NVIDIA GeForce and workstation GPUs",
                                 .core_products = 128,
                                 .core_local_bytes = 100 << 10,
                                 .item_registers = 255,
                                 .tf32_speedup = 1};

// Turing, which has the least.
constexpr GpuFamily kOlderNvidiaGpus{.name = "NVIDIA GPUs before Ampere", .item_registers = 255};

// GCN, the least that ROCm's table of GPUs lists: four 16-wide SIMDs, 256 KiB of vector registers
// and 64 KiB of LDS in a compute unit. Waves are of 64, and two on a SIMD have 128 registers each.
constexpr GpuFamily kAmdGpus{.name = "AMD GPUs", .least_resident_items = Index{4} * 2 * 64};

// From gfx90a on, with twice the registers.
constexpr GpuFamily kCdnaGpus{.name = "AMD CDNA GPUs",
                              .core_registers = 131072,
                              .item_registers = 256,
                              .least_resident_items = Index{4} * 2 * 64};

// AMD's driver counts work-group processors: four 32-wide SIMDs around 128 KiB of LDS.
constexpr GpuFamily kRdnaGpus{.name = "AMD RDNA GPUs",
                              .core_products = 128,
                              .core_registers = 131072,
                              .core_local_bytes = 128 << 10,
                              .item_registers = 256,
                              .least_resident_items = Index{4} * 2 * 32};

// Xe-LP, from Intel's GPU optimisation guide. OpenCL counts execution units, of which 16 share
// 128 KiB. Each is 8 wide, and has 7 threads of 128 registers of 32 bytes: 128 words for each of 8
// work-items.
constexpr GpuFamily kIntelGpus{.name = "Intel GPUs",
                               .units_in_a_core = 16,
                               .core_products = Index{16} * 8,
                               .core_registers = Index{16} * 7 * 128 * 8,
                               .core_local_bytes = 128 << 10};

// Half as many execution units, of twice the width, with 8 threads each.
constexpr GpuFamily kXe2Gpus{.name = "Intel Xe2 GPUs",
                             .units_in_a_core = 8,
                             .core_products = Index{8} * 16,
                             .core_registers = Index{8} * 8 * 128 * 16,
                             .core_local_bytes = 128 << 10};

// Mali Valhall, from Arm's guides: 32 multiply-adds in a core, and 64 registers in a thread. They
// give no size for the register file, so 512 such threads is a guess.
constexpr GpuFamily kArmGpus{.name = "Arm GPUs",
                             .core_products = 32,
                             .core_registers = Index{512} * 64,
                             .core_local_bytes = Index{1} << 30,
                             .item_registers = 64,
                             .has_fast_local_memory = false};

// Qualcomm publishes no figures. Mesa's compiler keeps no larger tile or patch in registers than
// those that suit Mali.
constexpr GpuFamily kAdrenoGpus{
    .name = "Qualcomm Adreno GPUs", .core_registers = 32768, .item_registers = 64};

// Within what the families above all have, but for the few registers of the last two.
constexpr GpuFamily kOtherGpus{.name = "other GPUs", .core_registers = 32768};

/// Without inline PTX the generation is not known.
const GpuFamily& NvidiaFamilyOf(int ptx_arch) {
  if (ptx_arch == 0 || ptx_arch == 90) return kNvidiaGpus;
  if (ptx_arch < 80) return kOlderNvidiaGpus;
  return ptx_arch == 80 || ptx_arch / 10 == 10 ? kNvidiaDataCentreGpus : kGeForceGpus;
}

const GpuFamily& AmdFamilyOf(int arch) {
  if (arch >= 0x1000) return kRdnaGpus;
  return arch == 0x90a || arch >= 0x940 ? kCdnaGpus : kAmdGpus;
}

}  // namespace

const GpuFamily& FamilyOf(const DeviceInfo& device) {
  // A CPU that is made to run a GPU's kernels has no registers to fit them to.
  if (!device.is_gpu || device.vendor == Vendor::kNvidia) return NvidiaFamilyOf(device.ptx_arch);
  if (device.vendor == Vendor::kAmd) return AmdFamilyOf(AmdArchOf(device));
  if (device.vendor == Vendor::kIntel) {
    const std::vector<Index>& sizes = device.sub_group_sizes;
    return !sizes.empty() && std::ranges::min(sizes) == 16 ? kXe2Gpus : kIntelGpus;
  }
  if (device.vendor == Vendor::kArm) return kArmGpus;
  return IsAdreno(device) ? kAdrenoGpus : kOtherGpus;
}

bool IsAdreno(const DeviceInfo& device) {
  return device.name.find("Adreno") != std::string::npos ||
         (device.platform == "rusticl" && device.name.starts_with("FD"));
}

Index CoresOf(const DeviceInfo& device) {
  return CeilDiv(device.compute_units, FamilyOf(device).units_in_a_core);
}

std::string_view NameOfFamily(const DeviceInfo& device) {
  return device.is_gpu ? FamilyOf(device).name : "CPUs";
}

std::string DescribeDefaults(const DeviceInfo& device) {
  return fmt::format("{} ({})", NameOfFamily(device),
                     FamilyOf(device).is_measured ? "measured" : "unmeasured");
}

}  // namespace caffe::tuning
