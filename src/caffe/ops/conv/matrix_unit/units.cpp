#include "caffe/ops/conv/matrix_unit/units.hpp"

#include <algorithm>

#include "caffe/runtime/vendor_features.hpp"
#include "caffe/tuning/gpu_family.hpp"

namespace caffe::ops::matrix_unit {
namespace {

// Every tile compiles without spills, and on AMD's GPUs leaves at least two waves to a SIMD.
constexpr UnitTile kTilesForWavesOf32[] = {{128, 128, 2, 4}, {128, 64, 2, 2}, {64, 128, 2, 2},
                                           {64, 64, 2, 2},   {128, 32, 4, 1}, {32, 128, 1, 4}};
constexpr UnitTile kTilesForWavesOf64[] = {{128, 128, 2, 2}, {128, 64, 2, 2}, {64, 128, 2, 2},
                                           {64, 64, 2, 2},   {128, 32, 2, 1}, {32, 128, 1, 2}};
constexpr UnitTile kTilesForVega[] = {
    {128, 64, 4, 2}, {64, 128, 2, 4}, {64, 64, 2, 4}, {64, 32, 2, 2}};
constexpr UnitTile kTilesForWavesOf8[] = {{128, 128, 4, 8}, {128, 64, 4, 4}, {64, 128, 2, 8},
                                          {64, 64, 4, 4},   {128, 32, 8, 2}, {32, 128, 2, 8}};
constexpr UnitTile kTilesForWavesOf16[] = {{128, 128, 4, 4}, {128, 64, 4, 2}, {64, 128, 2, 4},
                                           {64, 64, 2, 2},   {128, 32, 4, 2}, {32, 128, 2, 4}};
// With more than 16 sums in a lane, Intel's compiler spills.
constexpr UnitTile kTilesForBroadcasts[] = {{64, 64, 4, 4}, {64, 32, 4, 2}};
constexpr UnitTile kTilesForAdreno[] = {{64, 64, 2, 4}, {64, 32, 2, 2}};

template <int kFirst, int kLast = kFirst>
bool IsAmdArch(const DeviceInfo& device) {
  const int arch = AmdArchOf(device);
  return arch >= kFirst && arch <= kLast;
}

/// The first and the last of RDNA 1's chips lack the instruction.
bool IsRdnaWithDot(const DeviceInfo& device) {
  return IsAmdArch<0x1011, 0x1012>(device) || IsAmdArch<0x1030, 0x103f>(device);
}

/// The instruction is defined only in a device's smallest sub-groups.
template <Index kLanes>
bool HasDpas(const DeviceInfo& device) {
  return device.is_gpu && !device.sub_group_sizes.empty() &&
         std::ranges::min(device.sub_group_sizes) == kLanes &&
         device.HasExtension("cl_intel_subgroup_matrix_multiply_accumulate") &&
         device.HasExtension("cl_intel_subgroup_local_block_io");
}

/// The GTX 16 series and its kin have the same compute capability, but no tensor cores.
bool HasTuringCores(const DeviceInfo& device) {
  return device.ptx_arch == 75 &&
         (device.name.find("RTX") != std::string::npos || device.name.ends_with("T4"));
}

bool HasHalves(const DeviceInfo& device) {
  return device.is_gpu && device.HasExtension("cl_khr_fp16");
}

/// From Vega on. Only AMD's own driver tells the generation.
bool HasPackedHalves(const DeviceInfo& device) {
  const int arch = AmdArchOf(device);
  return HasHalves(device) && device.vendor == Vendor::kAmd && (arch == 0 || arch >= 0x900);
}

/// Of Pascal's chips, those in GeForce cards multiply halves at 1/64 of the rate of floats.
bool IsOlderNvidiaWithFastHalves(const DeviceInfo& device) {
  return device.ptx_arch >= 53 && device.ptx_arch < 80 && device.ptx_arch != 61;
}

bool HasBroadcastHalves(const DeviceInfo& device) {
  return HasHalves(device) && device.HasExtension("cl_intel_subgroups") &&
         std::ranges::count(device.sub_group_sizes, 16) > 0;
}

bool IsAdrenoWithHalves(const DeviceInfo& device) {
  return HasHalves(device) && tuning::IsAdreno(device);
}

// clang-format off
constexpr Unit kUnits[] = {
    // name           instruction             wave  fp16 bf16 fp32
    {"rdna3_wmma",    Instruction::kWmma11,    32, {   4,  4, 0}, kTilesForWavesOf32,  IsAmdArch<0x1100, 0x115f>},
    {"rdna4_wmma",    Instruction::kWmma12,    32, {   8,  8, 0}, kTilesForWavesOf32,  IsAmdArch<0x1200, 0x120f>},
    {"cdna1_mfma",    Instruction::kMfma,      64, {   8,  0, 2}, kTilesForWavesOf64,  IsAmdArch<0x908>},
    {"cdna2_mfma",    Instruction::kMfma,      64, {   8,  8, 2}, kTilesForWavesOf64,  IsAmdArch<0x90a>},
    {"cdna3_mfma",    Instruction::kMfma,      64, {  16, 16, 2}, kTilesForWavesOf64,  IsAmdArch<0x940, 0x950>},
    {"xe_dpas",       Instruction::kDpas8,      8, {   8,  8, 0}, kTilesForWavesOf8,   HasDpas<8>},
    {"xe2_dpas",      Instruction::kDpas16,    16, {   8,  8, 0}, kTilesForWavesOf16,  HasDpas<16>},
    {"turing_mma",    Instruction::kTuring,    32, {   4,  0, 0}, kTilesForWavesOf32,  HasTuringCores},
    {"rdna_dot2",     Instruction::kDot,       32, {   2,  0, 0}, kTilesForWavesOf32,  IsRdnaWithDot},
    {"vega_dot2",     Instruction::kDot,       32, {   2,  0, 0}, kTilesForVega,       IsAmdArch<0x906>},
    // Eight products in the time of six.
    {"amd_packed",    Instruction::kPacked,    32, {1.33,  0, 0}, kTilesForVega,       HasPackedHalves},
    {"nvidia_packed", Instruction::kPacked,    32, {1.33,  0, 0}, kTilesForWavesOf32,  IsOlderNvidiaWithFastHalves},
    {"xe_packed",     Instruction::kBroadcast, 16, {1.33,  0, 0}, kTilesForBroadcasts, HasBroadcastHalves},
    // Adreno widens in an instruction of its own. What it gains is half the reads of local memory.
    {"adreno_packed", Instruction::kPacked,    32, {1.33,  0, 0}, kTilesForAdreno,     IsAdrenoWithHalves},
    // Elsewhere no gain is expected, but tuning may find one.
    {"packed",        Instruction::kPacked,    32, {   1,  0, 0}, kTilesForVega,       HasHalves},
};
// clang-format on

}  // namespace

double Unit::SpeedupFor(DataType type) const {
  if (type == DataType::kHalf) return speedups.fp16;
  if (type == DataType::kBFloat16) return speedups.bf16;
  return type == DataType::kFloat ? speedups.fp32 : 0;
}

std::span<const Unit> Units() { return kUnits; }

const Unit* UnitOf(const DeviceInfo& device, DataType type) {
  const auto* unit = std::ranges::find_if(
      kUnits, [&](const Unit& row) { return row.SpeedupFor(type) > 0 && row.is_in(device); });
  return unit != std::end(kUnits) && AllowsVendorFeatures() ? unit : nullptr;
}

double SpeedupOfRounding(const Context& ctx) {
  if (ctx.on_host() || ctx.precision() == Precision::kFp32) return 1;
  const DeviceInfo& device = ctx.device_info();
  const bool is_tf32 = ctx.precision() == Precision::kTf32;
  if (device.ptx_arch >= 80) return tuning::FamilyOf(device).tf32_speedup * (is_tf32 ? 1 : 2);
  const Unit* unit = is_tf32 ? nullptr : UnitOf(device, ctx.activation_type());
  return unit == nullptr ? 1 : unit->SpeedupFor(ctx.activation_type());
}

}  // namespace caffe::ops::matrix_unit
