#include "caffe/runtime/amx_permission.hpp"

bool caffe::HasAvx512Bf16() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512bf16");
#else
  return false;
#endif
}

#if defined(__x86_64__) && defined(__linux__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace {

bool ProcessorHasAmx() {
  // GCC and Clang spell these bits' names differently.
  constexpr unsigned kAmxBits = 1U << 22 | 1U << 24 | 1U << 25;  // BF16, TILE and INT8.
  unsigned edx = 0;
  unsigned unused = 0;
  // A hypervisor can hide the vector instructions that feed the unit.
  return __get_cpuid_count(7, 0, &unused, &unused, &unused, &edx) != 0 &&
         (edx & kAmxBits) == kAmxBits && caffe::HasAvx512Bf16() &&
         __builtin_cpu_supports("avx512vnni");
}

}  // namespace

bool caffe::MayUseAmx() {
  constexpr int kRequestPermission = 0x1023;  // ARCH_REQ_XCOMP_PERM, since Linux 5.16.
  constexpr int kTileData = 18;
  static const bool kMayUse =
      ProcessorHasAmx() && syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  return kMayUse;
}
#else
bool caffe::MayUseAmx() { return false; }
#endif
